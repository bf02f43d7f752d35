"""The rules for a training loss that gains little: flat, unless something speaks against it."""

import math

import numpy as np

from teachsafe.toolkit.diagnose.rules.progress import (
    classes_at_chance,
    progress_match,
    validation_falls,
)
from teachsafe.toolkit.diagnose.rules.run import REAL_GAIN, SLIGHT_CHANGE, Match, Run
from teachsafe.toolkit.diagnose.rules.trend import (
    BEYOND_DOUBT,
    BULK_QUANTILES,
    LIKELY,
    VERY_LIKELY,
    Level,
    Trend,
    fall,
)

SCATTER = 2  # High over low. Validation has no batch noise, so there this comes from the weights.
HIDDEN_CHANGE = 0.35  # If noise could hide a change of this share, "flat" would be a guess.
WILD_NOISE = 5  # High over low. In such noise no median is to be trusted.
STILL_MOVING = 1.005  # The middle third over the last. Any sure fall shows that it has not stopped.
WANDERING = 1.2  # The highest level over the lowest. A flat loss stays closer.
LATE_STEP = 10  # Counters may begin at 1 or a few steps in. Only a later first step is a resume.


def stays_at_chance(run: Run) -> Match | None:
    """The loss stays where a model that guesses would be."""
    return progress_match("flat at chance", run) if classes_at_chance(run) else None


def only_validation_falls(run: Run) -> Match | None:
    """The validation loss shows a gain that the training loss does not."""
    return progress_match("small gain", run) if validation_falls(run) else None


def both_losses_scatter(run: Run) -> Match | None:
    """The training and the validation loss both range widely, without a trend."""
    if run.validation is None:
        return None
    scatter = min(np.ptp(run.validation.heights), _bulk_range(run.train))
    return progress_match("thrashes", run) if scatter > math.log(SCATTER) else None


def is_too_noisy(run: Run) -> Match | None:
    """The noise could hide a trend."""
    if _validation_is_level(run):
        return None
    gain, error = _gain_and_its_error(run.train)
    could_hide_a_change = abs(gain) + LIKELY * error > HIDDEN_CHANGE
    is_wild = _bulk_range(run.train) > math.log(WILD_NOISE)
    return progress_match("too noisy", run) if could_hide_a_change or is_wild else None


def creeps_down(run: Run) -> Match | None:
    """The loss gains too little to be healthy, but too much to be flat."""
    if _validation_is_level(run):
        return None
    gain, error = _gain_and_its_error(run.train)
    _, middle, late = _thirds(run.train)
    is_still_moving = middle.clearly_above(late, STILL_MOVING, certainty=LIKELY)
    fits = gain >= REAL_GAIN + error or (gain >= SLIGHT_CHANGE and is_still_moving)
    return progress_match("small gain", run) if fits else None


def wanders(run: Run) -> Match | None:
    """The loss leaves its level for a while, or drifts upward."""
    train = run.train
    early, _, late = _thirds(train)
    leaves_its_level = train.worst.clearly_above(train.best, WANDERING, certainty=BEYOND_DOUBT)
    drifts_up = late.clearly_above(early, 1 + SLIGHT_CHANGE, certainty=VERY_LIKELY)
    return progress_match("setback", run) if leaves_its_level or drifts_up else None


def begins_late(run: Run) -> Match | None:
    """More of the run lies before the log than in it, so it may have converged already."""
    steps = run.train.curve.steps
    steps_logged = steps[-1] - steps[0]
    return progress_match("late start", run) if steps[0] > max(steps_logged, LATE_STEP) else None


def is_flat(run: Run) -> Match:
    """Nothing speaks against a flat loss."""
    changes_at_all = np.ptp(run.train.heights) > 0
    return progress_match("flat" if changes_at_all else "constant", run)


def _validation_is_level(run: Run) -> bool:
    """A level validation loss settles every doubt that batch noise leaves."""
    return run.validation is not None and bool(np.ptp(run.validation.heights) < SLIGHT_CHANGE)


def _bulk_range(trend: Trend) -> float:
    low, high = np.quantile(trend.heights, BULK_QUANTILES)
    return high - low


def _thirds(trend: Trend) -> tuple[Level, Level, Level]:
    one, two = trend.count // 3, trend.count * 2 // 3
    return trend.level(0, one), trend.level(one, two), trend.level(two, trend.count)


def _gain_and_its_error(trend: Trend) -> tuple[float, float]:
    """The fall from the start if that is sure, and otherwise the steadier one between thirds."""
    early, _, late = _thirds(trend)
    error = math.hypot(early.error, late.error)
    if trend.start.clearly_above(trend.tail):
        return fall(trend.start, trend.tail), error
    return fall(early, late), error
