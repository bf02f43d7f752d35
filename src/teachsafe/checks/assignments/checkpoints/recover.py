"""Question 3: restart from the first clean checkpoint, a bounded number of times."""

import io
import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import torch

from teachsafe.checks.assignments.checkpoints import states
from teachsafe.checks.assignments.checkpoints.states import POISONS, Poison, Recipe
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict
from teachsafe.core.off_limits import OffLimits

SKIPS, RETRIES, LOUD = "skips bad files", "bounded retries", "fails loudly"

FILE_NAMES = ["last.pt", "previous.pt", "best.ckpt", "epoch10.pt", "warmup.pth", "pretrained.pt"]
# `torch.load` fails on each of these with another type of exception.
NOT_CHECKPOINTS = {
    "empty": b"",
    "not a checkpoint": b"hello",
    "a text file": b"accuracy,loss",
    "two stray bytes": b"J\x00",
    "stray bytes": b"X\x01\x00\x00\x00\xff",
}
UNUSABLE = ["missing", "cut short", "a pickled object", "a folder", *NOT_CHECKPOINTS]
# What a call of `train` can do, apart from "ok" and "nan": return one of these, or raise one.
EMPTY_RESULTS = {"zero": 0.0, "none": None}
BUGS: dict[str, type[BaseException]] = {
    kind.__name__: kind
    for kind in (
        RuntimeError,
        ZeroDivisionError,
        OverflowError,
        ValueError,
        KeyError,
        FileNotFoundError,
        KeyboardInterrupt,
    )
}
SUCCESSES = ("ok", *EMPTY_RESULTS)
# How a right answer can end.
RETURNED_RESULT = "returned train's result"
LET_ERROR_THROUGH = "let train's error through"
GAVE_UP = "raised RuntimeError"

DEFAULT_ATTEMPTS = 3  # As in the signature that the text gives.
MAX_CALLS = 20  # An answer that calls `train` more often is taken to loop for ever.


@dataclass(frozen=True)
class File:
    """One of the paths that the answer gets."""

    name: str
    recipe: Recipe
    damage: str | None  # One of UNUSABLE.
    content: bytes  # Made once for a class, and not again for each student.

    @property
    def is_usable(self) -> bool:
        return not self.damage and not self.recipe.poison


def cases(seed: int) -> list[Case]:
    rng = random.Random(seed)

    @cache
    def file(name: str, kind: Any) -> File:
        """`kind` is a layout, a Poison, or one of UNUSABLE."""
        damage = kind if kind in UNUSABLE else None
        recipe = states.new_recipe(rng, "plain" if damage else kind)
        return File(name, recipe, damage, _content(recipe, damage))

    def case(
        aspect: str, kinds: list, outcomes: str = "ok", after: Case | None = None, **keywords: int
    ) -> Case:
        """`outcomes` are those of the calls of `train`; the last one repeats."""
        files = [file(name, kind) for name, kind in zip(FILE_NAMES, kinds, strict=False)]
        inputs = {"files": files, "outcomes": outcomes.split(), "keywords": keywords}
        lines = [f"{each.name}: {each.damage or each.recipe}" for each in files] or ["no paths"]
        lines.append("train " + ", then ".join(map(_describe, outcomes.split())))
        lines += [f"{name}={value}" for name, value in keywords.items()]
        return Case(aspect, inputs, "\n".join(lines), after=after)

    kinds: list[str | Poison] = ["plain", *POISONS, *UNUSABLE, "varied", "bare"]
    skips = {kind: case(SKIPS, [kind, "plain"]) for kind in kinds}
    poisoned = POISONS[0]
    common_faults = ["missing", poisoned, "cut short", "a pickled object"]
    every_fault = case(SKIPS, [*common_faults, "plain", "plain"], attempts=len(FILE_NAMES))
    too_many = case(RETRIES, ["plain"] * 5, "nan nan nan ok")
    retries = case(RETRIES, ["plain"] * 3, "nan ok")
    return [
        *skips.values(),
        every_fault,
        *(case(SKIPS, ["plain", "plain"], result) for result in EMPTY_RESULTS),
        retries,
        case(RETRIES, ["plain"] * 4, "nan nan ok"),
        too_many,
        case(RETRIES, ["plain"] * 2, "nan", attempts=1),
        case(RETRIES, ["plain"], "ok", attempts=0),
        case(RETRIES, ["plain"] * 6, "nan nan nan nan nan ok", attempts=6),
        case(RETRIES, ["plain"] * 2, "nan", attempts=5),
        case(RETRIES, ["plain", *common_faults, "plain"], "nan ok", every_fault, attempts=2),
        case(RETRIES, [*common_faults, "plain"], "ok", every_fault, attempts=1),
        *(case(LOUD, ["plain", "plain"], bug) for bug in BUGS),
        case(LOUD, ["plain", "plain"], "nan"),
        case(LOUD, []),
        case(LOUD, ["plain"] * 3, "nan RuntimeError", retries),
        case(LOUD, [poisoned, poisoned], after=skips[poisoned]),
        case(LOUD, ["missing", "missing"], after=skips["missing"]),
        case(LOUD, ["plain"] * 4, "nan", too_many),
        case(LOUD, [*common_faults, "plain"], "nan", every_fault, attempts=len(FILE_NAMES)),
    ]


def _content(recipe: Recipe, damage: str | None) -> bytes:
    if damage in NOT_CHECKPOINTS:
        return NOT_CHECKPOINTS[damage]
    state = states.checkpoint(recipe)
    if damage == "a pickled object":
        state["share"] = Fraction(1, 3)
    torch.save(state, buffer := io.BytesIO())
    whole = buffer.getvalue()
    return whole[: len(whole) // 2] if damage == "cut short" else whole


def _describe(outcome: str) -> str:
    if outcome in EMPTY_RESULTS:
        return f"succeeds and returns {EMPTY_RESULTS[outcome]}"
    return {"ok": "succeeds", "nan": "raises FloatingPointError"}.get(outcome, f"raises {outcome}")


def _outcome_of_call(inputs: dict[str, Any], earlier_calls: int) -> str:
    outcomes = inputs["outcomes"]
    return outcomes[min(earlier_calls, len(outcomes) - 1)]


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    files: list[File] = inputs["files"]
    calls: list[int | str] = []  # The tag of each state that `train` got.
    last_outcome = inputs["outcomes"][-1]
    result = EMPTY_RESULTS.get(last_outcome, object())
    bug = BUGS.get(last_outcome, RuntimeError)("this has nothing to do with the checkpoint")

    def train(state: Any) -> object:
        outcome = _outcome_of_call(inputs, len(calls))
        calls.append(_tag_of(state, files))
        if len(calls) > MAX_CALLS:
            raise Runaway
        if outcome in SUCCESSES:
            return result
        raise FloatingPointError("the loss is NaN") if outcome == "nan" else bug

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, file.name) for file in files]
        for path, file in zip(paths, files, strict=True):
            _write(path, file)
        before = {path: path.read_bytes() for path in paths if path.is_file()}
        try:
            returned = answer(train, list(paths), **inputs["keywords"])
            ending = RETURNED_RESULT if returned is result else f"returned {returned!r}"[:200]
        except (NotImplementedError, OffLimits):
            raise
        except (Exception, Runaway, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and last_outcome != "KeyboardInterrupt":
                raise  # The learner's own.
            ending = LET_ERROR_THROUGH if error is bug else f"raised {states.describe_error(error)}"
        after = {path: path.read_bytes() for path in paths if path.is_file()}
    return {"calls": calls, "ending": ending, "files_touched": before != after}


def _tag_of(state: Any, files: list[File]) -> int | str:
    if isinstance(state, dict) and isinstance(state.get("share"), Fraction):
        return "unsafe"
    return states.tag_of(state, [file.recipe for file in files if not file.damage])


class Runaway(BaseException):
    """Ends an endless retry. `except Exception` does not catch it."""


def _write(path: Path, file: File) -> None:
    if file.damage == "a folder":
        path.mkdir(mode=0o700)
    elif file.damage != "missing":
        path.write_bytes(file.content)


@dataclass(frozen=True)
class Expected:
    calls: list[int]  # The tags that `train` gets.
    ending: str
    tried: list[str]  # The names of the files that were looked at.


def judge(case: Case, seen: Plain) -> Verdict:
    expected = _right_recovery(case.inputs)
    if seen["calls"] != expected.calls:
        mistake = _name_wrong_calls(case.inputs, seen, expected)
    elif seen["files_touched"]:
        return NamedMistake("files_touched")
    elif wrong_ending := _judge_ending(case.aspect, seen["ending"], expected):
        mistake = wrong_ending
    else:
        return None
    right_ending = expected.ending
    if right_ending == GAVE_UP and expected.tried:
        right_ending += f", naming {', '.join(expected.tried)}"
    return mistake.showing(
        yours=_show_recovery(case.inputs, seen["calls"], seen["ending"]),
        expected=_show_recovery(case.inputs, expected.calls, right_ending),
    )


def _right_recovery(inputs: dict[str, Any]) -> Expected:
    calls: list[int] = []
    tried = []
    for file in inputs["files"]:
        if len(calls) == inputs["keywords"].get("attempts", DEFAULT_ATTEMPTS):
            break
        tried.append(file.name)
        if file.is_usable:
            outcome = _outcome_of_call(inputs, len(calls))
            calls.append(file.recipe.tag)
            if outcome in SUCCESSES:
                return Expected(calls, RETURNED_RESULT, tried)
            if outcome != "nan":
                return Expected(calls, LET_ERROR_THROUGH, tried)
    return Expected(calls, GAVE_UP, tried)


def _name_wrong_calls(inputs: dict[str, Any], seen: Plain, expected: Expected) -> NamedMistake:
    yours = seen["calls"]
    first_file = next(iter(inputs["files"]), None)
    if "poisoned" in yours:
        return NamedMistake("poison_used")
    if "changed" in yours:
        return NamedMistake("state_changed")
    if "unsafe" in yours:
        return NamedMistake("unsafe_load")
    if expected.ending == LET_ERROR_THROUGH and len(yours) > len(expected.calls):
        return NamedMistake("error_swallowed")
    if len(yours) > inputs["keywords"].get("attempts", DEFAULT_ATTEMPTS):
        return NamedMistake("unbounded")
    if len(set(yours)) < len(yours):
        return NamedMistake("same_file_again")
    if inputs["outcomes"][-1] in EMPTY_RESULTS and yours[:1] == expected.calls:
        return NamedMistake("result_rejected")
    if first_file and first_file.is_usable and first_file.recipe.layout != "plain":
        return NamedMistake("clean_skipped")
    if yours != expected.calls[: len(yours)]:
        return NamedMistake("wrong_order")
    if not yours and seen["ending"].startswith("raised"):
        # With one attempt, giving up may mean that a skipped file used it.
        if first_file and first_file.damage and inputs["keywords"].get("attempts") != 1:
            return NamedMistake("load_error")
        if not seen["ending"].startswith(GAVE_UP):
            return NamedMistake("raises")
    return NamedMistake("gave_up_early")


def _judge_ending(aspect: str, ending: str, expected: Expected) -> NamedMistake | None:
    if expected.ending == RETURNED_RESULT and ending != RETURNED_RESULT:
        return NamedMistake("result_lost")
    if aspect != LOUD:  # How the answer gives up costs only that aspect.
        return None
    if expected.ending == LET_ERROR_THROUGH:
        return None if ending == LET_ERROR_THROUGH else NamedMistake("error_swallowed")
    if not ending.startswith(GAVE_UP):
        return NamedMistake("silent_failure")
    if not all(name in ending for name in expected.tried):
        return NamedMistake("unnamed_files")
    return None


def _show_recovery(inputs: dict[str, Any], calls: list, ending: str) -> str:
    names = {file.recipe.tag: file.name for file in inputs["files"]}
    names["unsafe"] = "a file with a pickled object"
    used = ", ".join(names.get(tag, f"a {tag} state") for tag in calls[:6])
    return f"trained from: {used or 'nothing'}\n{ending[:300]}"


QUESTION = Question(
    id="recover",
    points={SKIPS: 4.0, RETRIES: 3.0, LOUD: 3.0},
    cases=cases,
    observe=observe,
    judge=judge,
    off_limits=("scan",),
)
