"""A logged loss, and what can be measured on it through the noise of minibatches."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

STRETCHES = 20


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    steps: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def finite(self) -> "Curve":
        keep = np.isfinite(self.values)
        return Curve(self.name, self.steps[keep], self.values[keep])


@dataclass(frozen=True)
class Log:
    train: Curve
    validation: Curve  # Empty if there is none.
    watched: list[Curve]  # Every loss column, row by row. A NaN in any of them counts.
    gradient_norms: list[Curve] = field(default_factory=list)
    unit: str = "step"
    columns: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Level:
    """The median of a stretch of a curve."""

    step: float
    value: float
    height: float  # The value on the curve's log scale.
    error: float  # The standard error of `height`.

    def above(self, other: "Level", factor: float = 1.0, errors: float = 3.0) -> bool:
        """Whether this is `factor` times `other`, by more than noise explains."""
        margin = errors * math.hypot(self.error, other.error)
        return self.height - other.height > math.log(factor) + margin


class Trend:
    """The levels of a finite curve of at least two values."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.heights = _log_scale(curve.values)
        size = max(len(curve) // STRETCHES, min(3, len(curve) // 8), 1)
        self.size = size  # Of a stretch.
        # Counted from the end, so that the last stretch is whole.
        stops = range(len(curve), size - 1, -size)
        self.levels = [self.level(stop - size, stop) for stop in reversed(stops)]
        self.first, self.end = self.level(0, 1), self.levels[-1]
        self.best = min(self.levels, key=lambda level: level.height)
        self.worst = max(self.levels, key=lambda level: level.height)

    def level(self, start: int, stop: int) -> Level:
        stretch = slice(start, stop)
        step = self.curve.steps[stop - 1 if stop == len(self.curve) else (start + stop - 1) // 2]
        # Noise changes as a run goes on, so it is measured around the stretch.
        noise = _noise(self.heights[max(0, start - 15) : max(stop + 15, 30)])
        if len(self.curve) < 30:  # So few values are mostly averages, whose jumps are real.
            noise = min(noise, max(0.12, len(self.curve) / 80))
        middle = np.argsort(self.heights[stretch])[[(stop - start - 1) // 2, (stop - start) // 2]]
        value = sum(float(each) / 2 for each in self.curve.values[stretch][middle])
        height = float(self.heights[stretch][middle].mean())
        return Level(float(step), value, height, 1.2 * noise / math.sqrt(stop - start))

    @cached_property
    def start(self) -> Level:
        """A loss can fall within a few steps, so this takes as few as the noise allows."""
        counts = [2**power for power in range(max(len(self.curve) // 4, 1).bit_length())]
        openings = [self.level(0, count) for count in counts]
        return max(openings, key=lambda level: level.height - 3 * level.error)

    @cached_property
    def tail(self) -> Level:
        """The end, over the last third if the curve has stopped moving by then."""
        third = self.level(len(self.curve) - max(len(self.curve) // 3, 1), len(self.curve))
        moving = third.above(self.end) or self.end.above(third)
        return self.end if moving else third

    def at(self, step: float) -> Level:
        stop = int(self.curve.steps.searchsorted(step)) + self.size // 2 + 1
        stop = min(max(stop, self.size), len(self.curve))
        return self.level(stop - self.size, stop)


def fall(before: Level, after: Level) -> float:
    """The share of the loss that went, such as 0.25. A rise is negative."""
    return 1 - math.exp(min(after.height - before.height, 700))


def _log_scale(values: np.ndarray) -> np.ndarray:
    """Logarithms, so that equal factors are equal distances; or the like if some are negative."""
    size = np.abs(values)
    if values.min() < 0:
        # Zero means nothing special for such a loss, so being near it must not magnify a change.
        return np.arcsinh(values / max(size[0], np.sort(size)[len(size) // 2], 1))
    return np.log(np.maximum(values, size[size > 0].min() if size.any() else 1))


def _noise(heights: np.ndarray) -> float:
    """The spread of one value about its neighbours. A trend or a few spikes do not change it."""
    if len(heights) < 4:
        return 0.0
    return float(np.median(np.abs(np.diff(heights, 2)))) / (0.6745 * math.sqrt(6))
