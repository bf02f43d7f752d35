"""The rules for a training loss that falls or stays level."""

import math

import numpy as np

from teachsafe.toolkit.diagnose.curves import fall
from teachsafe.toolkit.diagnose.rules.evidence import ENOUGH, LITTLE, Reading, Rules


class Progress(Rules):
    def read(self) -> Reading:
        """For a curve that does not climb: how much it gained, and what validation says."""
        train, validation = self.train, self.validation
        start, end, values = train.start, train.tail, train.curve.values
        evidence = [self.course("training", start, end)]
        if not values[-3:].any() and self.drops_to_zero():
            return Reading("drops to zero", evidence + ["It becomes exactly 0 in one jump."])
        if validation:
            evidence.append(self.course("validation", validation.first, validation.end))
            if validation.end.above(validation.best, 1.03, errors=0):
                evidence.append(f"It was lowest at {self.say(validation.best)}.")
        gain = fall(start, end)
        learnt = gain >= ENOUGH and start.above(end, 1 + LITTLE, errors=2.5)
        learnt = learnt or (gain >= LITTLE and self.validation_falls())
        classes = self.parked_at_chance()
        if classes:
            evidence.append(f"It stays at ln {classes}, the loss at chance for {classes} classes.")
        if learnt and classes:
            return Reading("ends at chance", evidence)
        split = self.parting(learnt)
        if split or learnt:
            return split or Reading("falls", evidence)
        return Reading(self.little_gain(bool(classes)), evidence)

    def validation_falls(self) -> bool:
        """It has no batch noise, so it can show a gain that the training loss hides."""
        if self.validation is None:
            return False
        start, end = self.validation.start, self.validation.end
        return fall(start, end) >= ENOUGH and start.above(end)

    def little_gain(self, at_chance: bool) -> str:
        """Flat, unless something speaks against it."""
        train, steps, count = self.train, self.train.curve.steps, len(self.train.curve)
        early, late = train.level(0, count // 3), train.level(count * 2 // 3, count)
        gain = fall(train.start, train.tail) if train.start.above(train.tail) else fall(early, late)
        moving = train.level(count // 3, count * 2 // 3).above(late, 1.005, errors=2)
        doubt = math.hypot(early.error, late.error)
        low, high = np.quantile(train.heights, [0.1, 0.9])
        validation_range = np.ptp(self.validation.heights) if self.validation else math.nan
        if at_chance:
            return "flat at chance"
        if self.validation_falls():
            return "small gain"
        if min(validation_range, high - low) > math.log(2):
            return "thrashes"
        if not validation_range < LITTLE:  # A level validation loss settles all of these doubts.
            if abs(gain) + 2 * doubt > 0.35 or high - low > math.log(5):
                return "too noisy"
            if gain >= ENOUGH + doubt or (gain >= LITTLE and moving):
                return "small gain"
        wanders = train.worst.above(train.best, 1.2, errors=4)
        if wanders or late.above(early, 1 + LITTLE, errors=2.5):
            return "setback"
        if steps[0] > max(steps[-1] - steps[0], 10):
            return "late start"
        return "flat" if np.ptp(train.heights) else "constant"

    def parting(self, learnt: bool) -> Reading | None:
        """Whether validation turns upward, or fails to follow."""
        train, validation = self.train, self.validation
        if validation is None or len(validation.curve) < 3:
            return None
        start, best, end = validation.start, validation.best, validation.end
        if validation.size > 1:  # The turn may come within the first stretch.
            early = [validation.level(at, at + 2) for at in range(min(validation.size, 50))]
            best = min(best, *early, key=lambda level: level.height + 2 * level.error)
        evidence = [
            f"The validation loss is lowest at {self.say(best)}, and ends at {self.say(end)}.",
            self.course("training", train.at(best.step), train.tail),
        ]
        after = validation.heights[validation.curve.steps > best.step] - best.height
        rise, large = end.height - best.height, end.above(best, 1.25, errors=0)
        costs_a_tenth = end.value - best.value > (start.value - best.value) / 10
        matters = large or (rise > LITTLE and costs_a_tenth)
        count = len(validation.curve)
        last_few = validation.level(count - min(3, len(after) or 1), count)
        steady = len(after) > 1 and (np.diff(after[-4:]) > 0).all()
        if matters and (steady or any(each.above(best, errors=2.5) for each in (end, last_few))):
            lasting = len(after) > 1 and np.median(after[-4:-1]) > max(rise / 4, LITTLE / 2)
            fitting = fall(train.at(best.step), train.tail) > 0.02 and train.start.above(train.tail)
            if lasting and fitting:
                return Reading("overfits", evidence)
            if large:
                return Reading("validation apart" if lasting else "validation turns", evidence)
        stuck = fall(start, best) < LITTLE or not start.above(end, errors=0)
        if learnt and stuck and fall(train.at(start.step), train.tail) > 0.5:
            return Reading("validation apart", evidence)
        return None

    def drops_to_zero(self) -> bool:
        values = self.train.curve.values
        before = values[: np.flatnonzero(values)[-1] + 1] if values.any() else values[:0]
        if not len(before) or before[-5:].min() <= 0:
            return False
        # A loss that shrinks until it rounds to zero has merely converged.
        return before[-1] > max(0.02 * before[0], 1e-3) and before[-1] > 0.7 * before[-2:][0]

    def parked_at_chance(self) -> int | None:
        """The number of classes whose loss at chance the second half of the run stays at."""
        count = len(self.train.curve)
        middle, end = self.train.level(count // 2, count * 3 // 4 + 1), self.train.tail
        for classes in [*range(2, 21), 100, 1000]:
            if all(abs(level.value - math.log(classes)) < 0.003 for level in (middle, end)):
                return classes
        return None

    def remarks(self) -> list[str]:
        train, remarks = self.train, []
        at = int(train.heights.argmax())
        spike = train.level(at, at + 1)
        if at and spike.above(train.at(spike.step), 5) and spike.above(train.first, 2):
            remarks.append(f"The highest single value is {self.say(spike)}.")
        if train.curve.values.min() < 0:
            remarks.append(
                "The loss goes below zero. A log-density can; a cross-entropy with valid "
                "targets cannot."
            )
        if self.validation is None or len(self.validation.curve) < 3:
            remarks.append("Overfitting would not show: that needs 3 or more validation losses.")
        return remarks
