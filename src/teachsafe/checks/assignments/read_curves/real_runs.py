"""Draws real runs of chapter 1's breaks.

A run is used only if it looks as the chapter says, so that any fair reading of it passes.
"""

import math
import random
from collections.abc import Callable
from typing import Any

from teachsafe.lab.demos import loss_curves

Losses = tuple[float, ...]

HEALTHY, RATE_TOO_HIGH, RATE_TOO_LOW, LINEAR, HUGE_COLUMN = loss_curves.BREAKS

OVERFLOWING_RATE = 1e6  # At rate 100 only about one run in eight overflows.
MAX_DRAWS = 100

# How the curves look in chapter 1.
CHANCE = math.log(2)
NEAR_CHANCE = 0.03  # How far from it a fresh model's first loss may be.
FAR_ABOVE_CHANCE = 7  # Ten times the loss at chance.
HEALTHY_END = 0.004  # A healthy run ends below this.
LINEAR_PLATEAU = 0.14  # A linear model ends here, to two decimals.
HIGH_RATE_PEAK = 1e6  # Too high a rate peaks above this.
HUGE_COLUMN_PEAK = 5e3  # A huge column peaks above this.


def typical_run(rng: random.Random, cause: str) -> Losses:
    """The losses of a run with this break, or of a healthy one."""
    return _draw(rng, LOOKS_TYPICAL[cause], **loss_curves.BREAKS[cause])


def overflowing_run(rng: random.Random) -> Losses:
    """The losses of a run whose learning rate is so high that it ends in NaN."""
    return _draw(rng, _looks_like_overflow, rate=OVERFLOWING_RATE)


def all_finite(losses: Losses) -> bool:
    """Whether the run is free of NaN and Inf."""
    return all(map(math.isfinite, losses))


def _draw(rng: random.Random, looks_typical: Callable[[Losses], bool], **settings: Any) -> Losses:
    for _ in range(MAX_DRAWS):
        losses = loss_curves.run(seed=rng.randrange(2**31), **settings)
        if looks_typical(losses):
            return losses
    raise RuntimeError(
        f"{MAX_DRAWS} runs with {settings} all differ from chapter 1; please report this"
    )


def _starts_at_chance(losses: Losses) -> bool:
    return abs(losses[0] - CHANCE) < NEAR_CHANCE


def _only_falls(losses: Losses) -> bool:
    return _starts_at_chance(losses) and max(losses) == losses[0]


def _looks_healthy(losses: Losses) -> bool:
    return _only_falls(losses) and losses[-1] < HEALTHY_END


def _looks_like_high_rate(losses: Losses) -> bool:
    explodes = all_finite(losses) and max(losses) > HIGH_RATE_PEAK
    return _starts_at_chance(losses) and explodes and losses[-1] > FAR_ABOVE_CHANCE


def _looks_like_low_rate(losses: Losses) -> bool:
    return _starts_at_chance(losses) and len(set(losses)) == 1


def _looks_linear(losses: Losses) -> bool:
    return _only_falls(losses) and round(losses[-1], 2) == LINEAR_PLATEAU


def _looks_like_huge_column(losses: Losses) -> bool:
    spikes = all_finite(losses) and max(losses) > HUGE_COLUMN_PEAK
    ends_at_chance = round(losses[-1], 3) == round(CHANCE, 3)
    return losses[0] > FAR_ABOVE_CHANCE and spikes and ends_at_chance


def _looks_like_overflow(losses: Losses) -> bool:
    return _starts_at_chance(losses) and losses[1] > FAR_ABOVE_CHANCE and math.isnan(losses[-1])


LOOKS_TYPICAL = {
    HEALTHY: _looks_healthy,
    RATE_TOO_HIGH: _looks_like_high_rate,
    RATE_TOO_LOW: _looks_like_low_rate,
    LINEAR: _looks_linear,
    HUGE_COLUMN: _looks_like_huge_column,
}
