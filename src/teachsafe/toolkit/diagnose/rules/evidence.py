"""What the rules for shapes share: a run's two trends, and words for what they show."""

import math
from dataclasses import dataclass

from teachsafe.toolkit.diagnose.curves import Curve, Level, Trend

FEWEST_VALUES = 5
LITTLE, ENOUGH = 0.05, 0.15  # Shares of the first loss. Between them a fall decides nothing.


@dataclass(frozen=True)
class Reading:
    pattern: str  # A key of advice.PATTERNS.
    evidence: list[str]


def number(value: float) -> str:
    return "NaN" if math.isnan(value) else f"{value:.4g}".replace("inf", "Inf")


class Rules:
    def __init__(self, train: Curve, validation: Curve, unit: str) -> None:
        self.train, self.unit = Trend(train), unit
        # A validation loss of all zeros was never computed.
        usable = len(validation) > 1 and validation.values.any()
        self.validation = Trend(validation) if usable else None

    def say(self, level: Level) -> str:
        return f"{number(level.value)} at {self.unit} {level.step:.12g}"

    def course(self, what: str, before: Level, after: Level) -> str:
        text = f"The {what} loss goes from {self.say(before)} to {self.say(after)}"
        if not 0 < after.value <= before.value:
            return f"{text}."
        return f"{text}, a fall of {min(1 - after.value / before.value, 0.999):.1%}."
