"""Question 3: restart from the first clean checkpoint, a bounded number of times."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import torch

from teachsafe.checks.assignments.checkpoints import states
from teachsafe.checks.assignments.checkpoints.states import FALLING_BACK, INF, LOADING, NAN, PLACES
from teachsafe.checks.model import Case, Mistake, Plain, Question
from teachsafe.core.off_limits import OffLimits

NAMES = ["last.pt", "previous.pt", "best.pt", "epoch10.pt", "pretrained.pt"]
UNUSABLE = ["missing", "cut short", "empty", "not a checkpoint", "a pickled object"]
OUTCOMES = {
    "ok": "succeeds",
    "nan": "raises FloatingPointError",
    "bug": "raises RuntimeError",
    "zero": "succeeds and returns 0.0",
    "division": "raises ZeroDivisionError",
}
SKIPS, RETRIES, LOUD = "skips bad files", "bounded retries", "fails loudly"
RESULT, BUG = "returned train's result", "let train's error through"
GAVE_UP = "raised RuntimeError"
MOST_CALLS = 20
MESSAGES = {
    "poison_used": "You trained from a poisoned checkpoint. Check all of it after loading.",
    "state_changed": "`train` did not get the checkpoint as it was saved. Pass on all of it, and "
    "do not mend it.",
    "unsafe_load": "You loaded a file that `torch.load` refuses by default. With "
    "`weights_only=False`, a file can run any code.",
    "load_error": "An unusable file stopped the recovery. Loading fails with several types of "
    "exception, and each means: try the next file.",
    "raises": "Your code raised an exception before it called `train`.",
    "unbounded": "You called `train` more than `attempts` times.",
    "same_file_again": "You tried the same checkpoint twice. After a NaN, go back one further.",
    "gave_up_early": "You stopped while a clean file and an attempt were left. Only a call of "
    "`train` uses up an attempt.",
    "error_swallowed": "`train` raised something other than `FloatingPointError`. That is a bug "
    "that no checkpoint will cure, so let it through at once.",
    "wrong_order": "You did not train from the clean files in the order given, stopping at the "
    "first success.",
    "result_lost": "You do not return what `train` returned.",
    "silent_failure": "When no attempt succeeds, raise `RuntimeError`.",
    "unnamed_files": "The error's message does not name every file that was tried.",
    "files_touched": "You changed or deleted a file. A bad checkpoint is evidence: leave it.",
}


class Runaway(BaseException):
    """Ends an endless retry. `except Exception` does not catch it."""


def cases(seed: int) -> list[Case]:
    draw = random.Random(seed)

    def case(aspect: str, kinds: list[str], outcomes: str = "ok", **keywords: int) -> Case:
        """`outcomes` are those of the calls of `train`; the last one repeats."""
        files: list[dict[str, Any]] = [
            {"name": name, "kind": kind, "tag": states.new_tag(draw)}
            for name, kind in zip(NAMES, kinds, strict=False)
        ]
        inputs = {"files": files, "outcomes": outcomes.split(), "keywords": keywords}
        lines = [f"{file['name']}: {_describe(file['kind'])}" for file in files]
        lines.append("train " + ", then ".join(OUTCOMES[each] for each in outcomes.split()))
        lines += [f"{name}={value}" for name, value in keywords.items()]
        return Case(aspect, inputs, "\n".join(lines))

    poisoned = draw.choice(list(PLACES))
    skips = {kind: case(SKIPS, [kind, "clean", "clean"]) for kind in ["clean", *PLACES, *UNUSABLE]}
    too_many = case(RETRIES, ["clean"] * 5, "nan nan nan ok")
    gap = case(RETRIES, ["clean", "missing", "clean"], "nan ok", attempts=2)
    return [
        *skips.values(),
        case(SKIPS, [*draw.sample([*PLACES, *UNUSABLE], 2), "clean"]),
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


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    calls: list[int | str] = []
    result = 0.0 if "zero" in inputs["outcomes"] else object()
    bug: Exception = RuntimeError("mat1 and mat2 shapes cannot be multiplied")
    if "division" in inputs["outcomes"]:
        bug = ZeroDivisionError("division by zero")

    def train(state: Any) -> object:
        outcome = inputs["outcomes"][min(len(calls), len(inputs["outcomes"]) - 1)]
        calls.append(states.tag_of(state))
        if len(calls) > MOST_CALLS:
            raise Runaway
        if outcome in ("ok", "zero"):
            return result
        raise FloatingPointError("the loss is NaN") if outcome == "nan" else bug

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        paths = [folder / file["name"] for file in inputs["files"]]
        for path, file in zip(paths, inputs["files"], strict=True):
            _write(path, file["kind"], file["tag"])
        before = {path: path.read_bytes() for path in paths if path.exists()}
        try:
            returned = answer(train, list(paths), **inputs["keywords"])
            ending = RESULT if returned is result else f"returned {returned!r}"[:200]
        except (NotImplementedError, OffLimits):
            raise
        except (Exception, Runaway) as error:
            ending = BUG if error is bug else f"raised {states.describe_error(error)}"
        after = {path: path.read_bytes() for path in paths if path.exists()}
    return {"calls": calls, "ending": ending, "files_touched": before != after}


def _expected(inputs: dict[str, Any]) -> tuple[list[int], str, list[str]]:
    """The tags that `train` gets, how the call ends, and the files that were tried."""
    calls: list[int] = []
    tried = []
    for file in inputs["files"]:
        if len(calls) == inputs["keywords"].get("attempts", 3):
            break
        tried.append(file["name"])
        if file["kind"] == "clean":
            outcome = inputs["outcomes"][min(len(calls), len(inputs["outcomes"]) - 1)]
            calls.append(file["tag"])
            if outcome != "nan":
                return calls, RESULT if outcome in ("ok", "zero") else BUG, tried
    return calls, GAVE_UP, tried


def judge(case: Case, seen: Plain) -> Mistake | None:
    calls, ending, tried = _expected(case.inputs)
    kind = _wrong_calls(case.inputs, seen, calls, ending) or _wrong_ending(
        case, seen, ending, tried
    )
    if kind is None:
        return None
    names = {file["tag"]: file["name"] for file in case.inputs["files"]}

    def story(tags: list, end: str) -> str:
        used = ", ".join(names.get(tag, f"a {tag} state") for tag in tags[:6])
        return f"trained from: {used or 'nothing'}\n{end[:300]}"

    if kind == "files_touched":
        return Mistake(kind, MESSAGES[kind])
    section = LOADING if kind == "unsafe_load" else None
    if ending == GAVE_UP and tried:
        ending += f", naming {', '.join(tried)}"
    yours = story(seen["calls"], seen["ending"])
    return Mistake(kind, MESSAGES[kind], section, yours, story(calls, ending))


def _wrong_calls(inputs: dict[str, Any], seen: Plain, calls: list[int], ending: str) -> str | None:
    yours = seen["calls"]
    if yours == calls:
        return None
    kinds = {file["tag"]: file["kind"] for file in inputs["files"]}
    if "poisoned" in yours:
        return "poison_used"
    if "changed" in yours:
        return "state_changed"
    if any(kinds.get(tag) == "a pickled object" for tag in yours):
        return "unsafe_load"
    if ending == BUG and len(yours) > 1:
        return "error_swallowed"
    if len(yours) > inputs["keywords"].get("attempts", 3):
        return "unbounded"
    if len(set(yours)) < len(yours):
        return "same_file_again"
    if yours != calls[: len(yours)]:
        return "wrong_order"
    if not yours and seen["ending"].startswith("raised"):
        if inputs["files"][0]["kind"] in UNUSABLE:
            return "load_error"
        if not seen["ending"].startswith(GAVE_UP):
            return "raises"
    return "gave_up_early"


def _wrong_ending(case: Case, seen: Plain, ending: str, tried: list[str]) -> str | None:
    if seen["files_touched"]:
        return "files_touched"
    if ending == RESULT and seen["ending"] != RESULT:
        return "result_lost"
    if case.aspect != LOUD:  # How the answer gives up costs only that aspect.
        return None
    if ending == BUG:
        return None if seen["ending"] == BUG else "error_swallowed"
    if not seen["ending"].startswith(GAVE_UP):
        return "silent_failure"
    return None if all(name in seen["ending"] for name in tried) else "unnamed_files"


QUESTION = Question(
    id="recover",
    points={SKIPS: 4.0, RETRIES: 3.0, LOUD: 3.0},
    cases=cases,
    observe=observe,
    judge=judge,
    hints=(
        "One loop over the paths is enough. For each, three things can go wrong: it does not "
        "load, it is poisoned, or training from it ends in NaN. Only the last uses an attempt.",
        "Use two separate `try` blocks. The one around loading catches any `Exception`. The one "
        "around `train` catches a single type.",
        "Whenever you move on, add a line with the path and the reason to a list. Whatever way "
        "the loop ends without a result, that list is your error message.",
    ),
    section=FALLING_BACK,
    off_limits=("scan",),
)
