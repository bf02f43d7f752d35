"""The rules for a training loss that goes up."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from teachsafe.toolkit.diagnose.curves import Level, fall
from teachsafe.toolkit.diagnose.rules.evidence import (
    ENOUGH,
    FEWEST_VALUES,
    LITTLE,
    Reading,
    Rules,
    number,
)


class Climbs(Rules):
    def read(self) -> Reading | None:
        """Whether the training loss leaves the path of a falling curve."""
        if len(self.train.curve) < FEWEST_VALUES:
            blatant = self.train.end.above(self.train.first, 10, errors=0)
            return self.divergence() if blatant else None
        rules = [self.divergence, self.explosion, self.runaway, self.relapse]
        rules += [self.swings, self.rebounds]
        return next(filter(None, (rule() for rule in rules)), None)

    @cached_property
    def opening(self) -> Level:
        """The level to compare a climb with. A run may have exploded by its second step."""
        train = self.train
        rising = train.level(0, min(3, len(train.curve))).above(train.first, 1.5, errors=0)
        rising = rising or train.start.above(train.first, 10, errors=0)
        return train.first if rising and train.first.value else train.start

    def divergence(self) -> Reading | None:
        train, validation, end = self.train, self.validation, self.train.end
        # A warm-up can lift a nearly trained model a little, but then the loss turns down again.
        still_rising = end.above(train.start, 1.2) and not train.worst.above(end, errors=1)
        if not (still_rising or end.above(self.opening, 1.5)):
            return None
        evidence = [self.course("training", self.opening, end)]
        if (
            validation
            and 0 < validation.curve.values.max() < end.value / 3
            and not validation.end.above(validation.first, 1.5, errors=0)
        ):
            evidence.append(self.course("validation", validation.first, validation.end))
            return Reading("only training rises", evidence)
        if self.peak(1).above(end, 2, errors=0):
            evidence.append(f"It peaks at {self.say(self.peak(1))}.")
        return Reading("diverges", evidence)

    def explosion(self) -> Reading | None:
        """One spike may be one odd batch, unless it is vast and comes in the first steps."""
        train, opening = self.train, self.opening
        spike, peak = self.peak(1), self.peak(min(3, train.size + 1))
        factor = 10 if opening.above(train.tail, 1.15) else 5
        lasts = peak.above(opening, factor, errors=2.5) and peak.above(train.tail, 2, errors=2)
        early = train.heights.argmax() < min(10, len(train.curve) / 3)
        usual = max(np.quantile(train.heights, 0.75), opening.height)
        if not (lasts or (early and spike.height > usual + math.log(100))):
            return None
        text = f"The training loss climbs from {self.say(opening)} to {self.say(spike)}"
        return Reading("explodes", [f"{text}, and ends at {number(train.end.value)}."])

    def runaway(self) -> Reading | None:
        """A loss with no floor falls as fast at the end as in the middle."""
        train = self.train
        half, most = (train.levels[(len(train.levels) - 1) * k // 4].value for k in (2, 3))
        end = train.end.value
        far = end < -20 * max(abs(train.first.value), 1)
        if far and most - end > 0.8 * (half - most) > 0 and end < 1.2 * half:
            fallen = self.course("training", train.first, train.end)
            return Reading("below zero", [fallen, "It is not slowing down."])
        return None

    def peak(self, width: int) -> Level:
        """The highest level that the loss keeps for `width` values in a row."""
        windows = np.lib.stride_tricks.sliding_window_view(self.train.heights, width)
        start = int(windows.min(axis=1).argmax())
        return self.train.level(start, start + width)

    def relapse(self) -> Reading | None:
        start, best, end = self.train.start, self.train.best, self.train.end
        if not (start.above(best, 1.15) and end.above(best, 1.15)):
            return None
        evidence = [self.course("training", start, best), f"Then it climbs to {self.say(end)}."]
        lost = (end.value - best.value) / ((start.value - best.value) or math.inf)
        lost_on_log_scale = (end.height - best.height) / (start.height - best.height)
        unharmed = self.validation and fall(self.validation.end, self.validation.best) < LITTLE
        if unharmed and not end.above(best, 3):
            return None  # The model is as good as ever, so the last batches were just hard.
        peak = self.peak(min(3, self.train.size))
        if peak.step > best.step and peak.above(start, 1.5, errors=2) and end.above(best, 2):
            evidence[1] = f"It jumps to {self.say(peak)}, and ends at {number(end.value)}."
            return Reading("relapses", evidence)
        if lost > 0.6 or (lost_on_log_scale > 0.6 and end.above(best, 10)):
            return Reading("relapses", evidence)
        return Reading("setback", evidence) if lost > 0.25 or lost_on_log_scale > 0.5 else None

    def rebounds(self) -> Reading | None:
        """A restart of the schedule also lifts the loss, but not back to where it began."""
        tops = [
            after
            for before, after in pairwise(self.train.levels)
            if after.above(before, 1.3, errors=2) and fall(self.opening, after) < ENOUGH
        ]
        if not tops or tops[-1].step < np.median(self.train.curve.steps):
            return None
        text = f"The training loss starts at {number(self.opening.value)} and jumps back up"
        if len(tops) > 1:
            return Reading("thrashes", [f"{text} {len(tops)} times, last to {self.say(tops[-1])}."])
        following = [level for level in self.train.levels if level.step > tops[0].step][:1]
        had_learnt = self.opening.above(self.train.best, 1.5)
        if had_learnt and following and fall(self.opening, following[0]) < ENOUGH:
            return Reading("setback", [f"{text} to {self.say(tops[0])}, for more than a moment."])
        return None

    def swings(self) -> Reading | None:
        """Batch noise is fresh at every step. Swings with a rhythm come from the weights."""
        train = self.train
        late = train.heights[len(train.heights) // 4 :]
        low, high = np.quantile(late, [0.1, 0.9])
        last_high = np.quantile(late[len(late) * 2 // 3 :], 0.9)
        back_at_start = last_high > self.opening.height - math.log(1.3)
        if len(late) < 8 or high - low < math.log(1.8) or not back_at_start:
            return None
        time = np.arange(len(late))
        wobble = late - np.polyval(np.polyfit(time, late, 1), time)
        rhythm = abs(wobble[1:] @ wobble[:-1]) / max(wobble @ wobble, 1e-300)
        rises = np.diff(np.sign(late - (low + high) / 2)).clip(0).sum() / 2
        if rhythm < 0.3 + 1.5 / math.sqrt(len(late)) or rises < 3 or wobble.std() < 0.2:
            return None
        values = np.quantile(train.curve.values[-len(late) :], [0.1, 0.9], method="nearest")
        text = f"The training loss keeps swinging between {number(values[0])} and "
        return Reading("thrashes", [f"{text}{number(values[1])}, from {self.say(train.first)}."])
