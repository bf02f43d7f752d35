"""Question 3: restart from the first clean checkpoint, a bounded number of times."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import torch

from teachsafe.checks.assignments.checkpoints import states
from teachsafe.checks.assignments.checkpoints.states import INF, NAN, PLACES
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict
from teachsafe.core.off_limits import OffLimits

SKIPS, RETRIES, LOUD = "skips bad files", "bounded retries", "fails loudly"

FILE_NAMES = ["last.pt", "previous.pt", "best.pt", "epoch10.pt", "pretrained.pt"]
# A file's kind is "clean", a place of poison, or one of these.
UNUSABLE = ["missing", "cut short", "empty", "not a checkpoint", "a pickled object"]
# What a call of `train` can do.
OUTCOMES = {
    "ok": "succeeds",
    "nan": "raises FloatingPointError",
    "bug": "raises RuntimeError",
    "zero": "succeeds and returns 0.0",
    "division": "raises ZeroDivisionError",
}
SUCCESSES = ("ok", "zero")
# How a right answer can end.
RETURNED_RESULT = "returned train's result"
LET_ERROR_THROUGH = "let train's error through"
GAVE_UP = "raised RuntimeError"

DEFAULT_ATTEMPTS = 3  # As in the signature that the text gives.
MAX_CALLS = 20  # An answer that calls `train` more often is taken to loop for ever.


def cases(seed: int) -> list[Case]:
    rng = random.Random(seed)

    def case(aspect: str, kinds: list[str], outcomes: str = "ok", **keywords: int) -> Case:
        """`outcomes` are those of the calls of `train`; the last one repeats."""
        files: list[dict[str, Any]] = [
            {"name": name, "kind": kind, "tag": states.new_tag(rng)}
            for name, kind in zip(FILE_NAMES, kinds, strict=False)
        ]
        inputs = {"files": files, "outcomes": outcomes.split(), "keywords": keywords}
        lines = [f"{file['name']}: {_describe(file['kind'])}" for file in files]
        lines.append("train " + ", then ".join(OUTCOMES[each] for each in outcomes.split()))
        lines += [f"{name}={value}" for name, value in keywords.items()]
        return Case(aspect, inputs, "\n".join(lines))

    poisoned = rng.choice(list(PLACES))
    skips = {kind: case(SKIPS, [kind, "clean", "clean"]) for kind in ["clean", *PLACES, *UNUSABLE]}
    too_many = case(RETRIES, ["clean"] * 5, "nan nan nan ok")
    gap = case(RETRIES, ["clean", "missing", "clean"], "nan ok", attempts=2)
    return [
        *skips.values(),
        case(SKIPS, [*rng.sample([*PLACES, *UNUSABLE], 2), "clean"]),
        case(SKIPS, ["clean", "clean"], "zero"),
        case(RETRIES, ["clean"] * 3, "nan ok"),
        case(RETRIES, ["clean"] * 5, "nan nan ok"),
        too_many,
        case(RETRIES, ["clean"] * 3, "nan", attempts=1),
        case(RETRIES, ["clean"] * 5, "nan nan nan ok", attempts=4),
        replace(gap, after=skips["missing"]),
        case(LOUD, ["clean", "clean"], "bug"),
        case(LOUD, ["clean", "clean"], "division"),
        case(LOUD, ["clean", "clean"], "nan"),
        replace(case(LOUD, [poisoned, poisoned]), after=skips[poisoned]),
        replace(case(LOUD, ["missing", "missing"]), after=skips["missing"]),
        replace(case(LOUD, ["clean"] * 4, "nan"), after=too_many),
    ]


def _describe(kind: str) -> str:
    return f"poison in {kind}" if kind in PLACES else kind


def _outcome_of_call(inputs: dict[str, Any], earlier_calls: int) -> str:
    outcomes = inputs["outcomes"]
    return outcomes[min(earlier_calls, len(outcomes) - 1)]


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    calls: list[int | str] = []  # The tag of each state that `train` got.
    result = 0.0 if "zero" in inputs["outcomes"] else object()
    bug: Exception = RuntimeError("mat1 and mat2 shapes cannot be multiplied")
    if "division" in inputs["outcomes"]:
        bug = ZeroDivisionError("division by zero")

    def train(state: Any) -> object:
        outcome = _outcome_of_call(inputs, len(calls))
        calls.append(states.tag_of(state))
        if len(calls) > MAX_CALLS:
            raise Runaway
        if outcome in SUCCESSES:
            return result
        raise FloatingPointError("the loss is NaN") if outcome == "nan" else bug

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = [Path(folder, file["name"]) for file in inputs["files"]]
        for path, file in zip(paths, inputs["files"], strict=True):
            _write(path, file["kind"], file["tag"])
        before = {path: path.read_bytes() for path in paths if path.exists()}
        try:
            returned = answer(train, list(paths), **inputs["keywords"])
            ending = RETURNED_RESULT if returned is result else f"returned {returned!r}"[:200]
        except (NotImplementedError, OffLimits):
            raise
        except (Exception, Runaway) as error:
            ending = LET_ERROR_THROUGH if error is bug else f"raised {states.describe_error(error)}"
        after = {path: path.read_bytes() for path in paths if path.exists()}
    return {"calls": calls, "ending": ending, "files_touched": before != after}


class Runaway(BaseException):
    """Ends an endless retry. `except Exception` does not catch it."""


def _write(path: Path, kind: str, tag: int) -> None:
    if kind == "missing":
        return
    state = states.checkpoint(tag, kind if kind in PLACES else None, NAN if tag % 2 else INF)
    if kind == "a pickled object":
        state["share"] = Fraction(1, 3)
    torch.save(state, path)
    whole = path.read_bytes()
    damaged = {"cut short": whole[: len(whole) // 2], "empty": b"", "not a checkpoint": b"hello"}
    path.write_bytes(damaged.get(kind, whole))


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
        tried.append(file["name"])
        if file["kind"] == "clean":
            outcome = _outcome_of_call(inputs, len(calls))
            calls.append(file["tag"])
            if outcome in SUCCESSES:
                return Expected(calls, RETURNED_RESULT, tried)
            if outcome != "nan":
                return Expected(calls, LET_ERROR_THROUGH, tried)
    return Expected(calls, GAVE_UP, tried)


def _name_wrong_calls(inputs: dict[str, Any], seen: Plain, expected: Expected) -> NamedMistake:
    yours = seen["calls"]
    kinds = {file["tag"]: file["kind"] for file in inputs["files"]}
    if "poisoned" in yours:
        return NamedMistake("poison_used")
    if "changed" in yours:
        return NamedMistake("state_changed")
    if any(kinds.get(tag) == "a pickled object" for tag in yours):
        return NamedMistake("unsafe_load")
    if expected.ending == LET_ERROR_THROUGH and len(yours) > 1:
        return NamedMistake("error_swallowed")
    if len(yours) > inputs["keywords"].get("attempts", DEFAULT_ATTEMPTS):
        return NamedMistake("unbounded")
    if len(set(yours)) < len(yours):
        return NamedMistake("same_file_again")
    if yours != expected.calls[: len(yours)]:
        return NamedMistake("wrong_order")
    if not yours and seen["ending"].startswith("raised"):
        if inputs["files"][0]["kind"] in UNUSABLE:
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
    names = {file["tag"]: file["name"] for file in inputs["files"]}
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
