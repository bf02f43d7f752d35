"""The rules for a training loss that falls, and the measures of progress that others share."""

import math

import numpy as np

from teachsafe.toolkit.diagnose.rules.run import FEWEST_VALUES, REAL_GAIN, SLIGHT_CHANGE, Match, Run
from teachsafe.toolkit.diagnose.rules.trend import VERY_LIKELY, fall

# drops_to_zero. A loss that shrinks until it rounds to 0 has merely converged.
FINAL_ZEROS = 3  # One or two zeros may be easy batches.
POSITIVE_BEFORE = 5  # A loss that was also 0 within this many values before is flickering out.
JUMP_SHARE = 0.02  # The last loss before the zeros must be this share of the first,
SMALLEST_JUMP = 1e-3  # too large to be lost by a log that keeps three decimals,
NOT_SHRINKING = 0.7  # and this share of the loss before it.

# Guessing among n classes gives a cross-entropy of ln n.
MOST_CLASSES = 20  # Beyond this, the logarithms lie so close that one would match by accident,
LARGE_CLASS_COUNTS = (100, 1000)  # so only these are tried, for CIFAR-100 and ImageNet.
AT_CHANCE = 0.003  # How near to ln n the loss must stay. A model that guesses comes very near.

BEST_WORTH_NAMING = 1.03  # The last validation loss over the lowest. Closer, they are the same.


def is_too_short(run: Run) -> Match | None:
    """There are too few training losses to show a shape."""
    if not run.is_short:
        return None
    count = len(run.finite_train)
    sentence = f"Training losses in the log: {count}; a shape needs at least {FEWEST_VALUES}."
    return Match("too short", [sentence])


def drops_to_zero(run: Run) -> Match | None:
    """The loss becomes exactly 0 in one jump, and stays there."""
    values = run.train.curve.values
    if values[-FINAL_ZEROS:].any() or not values.any():
        return None
    before = np.trim_zeros(values, trim="b")
    last = before[-1]
    second_last = before[-2] if len(before) > 1 else last
    was_positive = before[-POSITIVE_BEFORE:].min() > 0
    was_large = last > max(JUMP_SHARE * before[0], SMALLEST_JUMP)
    if not (was_positive and was_large and last > NOT_SHRINKING * second_last):
        return None
    change = run.describe_change("training", run.train.start, run.train.tail)
    return Match("drops to zero", [change, "It becomes exactly 0 in one jump."])


def ends_at_chance(run: Run) -> Match | None:
    """The loss falls, but only to where guessing would also take it."""
    fits = has_learned(run) and classes_at_chance(run)
    return progress_match("ends at chance", run) if fits else None


def learns(run: Run) -> Match | None:
    """The loss falls, and no earlier rule found fault with it."""
    return progress_match("falls", run) if has_learned(run) else None


def has_learned(run: Run) -> bool:
    """Whether the training loss falls well, or a little while the validation loss falls well."""
    start, tail = run.train.start, run.train.tail
    gain = fall(start, tail)
    if gain >= REAL_GAIN and start.clearly_above(tail, 1 + SLIGHT_CHANGE, certainty=VERY_LIKELY):
        return True
    return gain >= SLIGHT_CHANGE and validation_falls(run)


def validation_falls(run: Run) -> bool:
    """Whether validation falls well. Without batch noise, it shows a gain that training hides."""
    if run.validation is None:
        return False
    start, end = run.validation.start, run.validation.end
    return fall(start, end) >= REAL_GAIN and start.clearly_above(end)


def classes_at_chance(run: Run) -> int | None:
    """Returns the number of classes whose loss at chance the second half of the run stays at."""
    train = run.train
    third_quarter = train.level(train.count // 2, train.count * 3 // 4 + 1)
    for classes in [*range(2, MOST_CLASSES + 1), *LARGE_CLASS_COUNTS]:
        chance = math.log(classes)
        if all(abs(level.value - chance) < AT_CHANCE for level in (third_quarter, train.tail)):
            return classes
    return None


def progress_match(pattern: str, run: Run) -> Match:
    """Returns a match whose evidence is how far both losses got."""
    evidence = [run.describe_change("training", run.train.start, run.train.tail)]
    if validation := run.validation:
        evidence.append(run.describe_change("validation", validation.first, validation.end))
        if validation.end.above(validation.best, BEST_WORTH_NAMING):
            evidence.append(f"It was lowest at {run.format_level(validation.best)}.")
    if classes := classes_at_chance(run):
        evidence.append(f"It stays at ln {classes}, the loss at chance for {classes} classes.")
    return Match(pattern, evidence)
