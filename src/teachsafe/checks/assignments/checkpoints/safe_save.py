"""Question 2: a save that never costs a good file."""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from teachsafe.checks.assignments.checkpoints import states
from teachsafe.checks.assignments.checkpoints.states import INF, NAN, PLACES, SAVING
from teachsafe.checks.model import Case, Mistake, Plain, Question
from teachsafe.core.off_limits import OffLimits

BACKUP, POISON, FAILURE = "saves and keeps a backup", "refuses poison", "survives a failed write"
MESSAGES = {
    "not_saved": "After a clean save, `path` does not hold the state that you were given.",
    "clean_refused": "Your code raises on a clean state.",
    "no_backup": "`backup` does not hold the checkpoint that `path` held before this save.",
    "poison_saved": "A poisoned state was saved. Check all of it before you touch any file.",
    "files_touched": "A refused save changed the files. Check before you move or write anything.",
    "silent_refusal": "A poisoned state must raise `ValueError`, or nobody will know that the "
    "run is no longer being saved.",
    "unnamed_poison": "The error's message does not give the path of the bad tensor.",
    "not_atomic": "A save that is killed half-way would leave no good `path`. Finish the new "
    "file under another name before you touch the old one.",
    "overwritten": "You write into the existing `path`, so for a moment it holds neither the old "
    "checkpoint nor the new one. Put the new file in its place with a rename.",
    "error_swallowed": "The write failed, but its `OSError` did not reach the caller.",
    "litter": "A file other than `path` and `backup` is left in the folder.",
}


class FailsWhenWritten:
    """Stops a save half-way, and notes what a kill at that moment would have left in `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.left: list[int | str] = []

    def __deepcopy__(self, memo: dict) -> "FailsWhenWritten":
        return self

    def __reduce__(self) -> NoReturn:
        self.left.append(states.tag_in(self.path))
        raise OSError("No space left on device")


def cases(seed: int) -> list[Case]:
    draw = random.Random(seed)

    def case(aspect: str, *steps: dict[str, Any]) -> Case:
        saves = [{"tag": states.new_tag(draw), **step} for step in steps]
        shown = "\n".join(f"save {at}: {_describe(save)}" for at, save in enumerate(saves, 1))
        return Case(aspect, {"saves": saves}, shown)

    poisons = [{"place": place, "value": value} for place in PLACES for value in (NAN, INF)]
    return [
        case(BACKUP, {}, {}, {}),
        *(case(POISON, {}, poison) for poison in poisons),
        case(POISON, draw.choice(poisons), {}, {}, draw.choice(poisons), {}),
        case(FAILURE, {}, {"fails": True}, {}),
    ]


def _describe(save: dict[str, Any]) -> str:
    if "place" in save:
        return f"{save['value']} in {PLACES[save['place']]}"
    return "clean, but the disk fills up during the write" if "fails" in save else "clean"


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    seen = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path, backup = Path(folder, "last.pt"), Path(folder, "previous.pt")
        for save in inputs["saves"]:
            state = states.checkpoint(save["tag"], save.get("place"), save.get("value", NAN))
            failure, error, before = FailsWhenWritten(path), None, _file_id(path)
            if "fails" in save:
                state["notes"] = failure
            try:
                answer(state, path, backup)
            except (NotImplementedError, OffLimits):
                raise
            except Exception as caught:
                error = states.describe_error(caught)
            seen.append(
                {
                    "error": error,
                    "path": states.tag_in(path),
                    "backup": states.tag_in(backup),
                    "half_way": failure.left,
                    "same_file": bool(before) and before == _file_id(path),
                    "others": sorted(
                        each.name for each in Path(folder).iterdir() if each not in (path, backup)
                    ),
                }
            )
    return seen


def _file_id(path: Path) -> int:
    """A rename puts another file under the name; overwriting keeps the same one. 0: unknown."""
    return path.stat().st_ino if path.exists() else 0


def judge(case: Case, seen: Plain) -> Mistake | None:
    saves = case.inputs["saves"]
    # Each aspect judges only its own rules, so that one mistake costs one aspect.
    before = {"path": "missing", "backup": "missing"}
    for at, (save, after) in enumerate(zip(saves, seen, strict=True)):
        if "place" in save:
            right, kind = before, _judge_refusal(after, before, PLACES[save["place"]])
        elif "fails" in save:
            right, kind = {"path": before["path"]}, _judge_failure(after, before["path"])
        else:
            right = {"path": save["tag"]}
            if case.aspect == BACKUP:
                right["backup"] = before["path"]
            kind = _judge_success(after, right, case.aspect)
        if kind:
            sides = () if kind == "overwritten" else _compare(saves, at, after, right)
            return Mistake(kind, MESSAGES[kind], None, *sides)
        before = {key: after[key] for key in before}
    return None


def _compare(saves: list[dict], at: int, after: Plain, right: dict[str, Any]) -> tuple[str, ...]:
    """What the folder held after save `at`, and what it should have held."""
    names = {save["tag"]: f"save {number}" for number, save in enumerate(saves, 1)}
    yours, expected = (
        [f"after save {at + 1}", *(f"{key}: {names.get(held[key], held[key])}" for key in right)]
        for held in (after, right)
    )
    yours += [f"path half-way: {names.get(each, each)}" for each in after["half_way"][:1]]
    yours += [f"also there: {name}" for name in after["others"][:3]]
    yours.append(f"raised {after['error'] or 'nothing'}"[:300])
    if "place" in saves[at]:
        expected.append(f"raised ValueError: ... {PLACES[saves[at]['place']]} ...")
    elif "fails" in saves[at]:
        expected += [f"path half-way: {names[right['path']]}", "raised OSError"]
    return "\n".join(yours), "\n".join(expected)


def _judge_success(after: Plain, right: dict[str, Any], aspect: str) -> str | None:
    if after["error"]:
        return "clean_refused"
    if after["path"] != right["path"]:
        return "not_saved"
    if aspect == BACKUP and after["backup"] != right["backup"]:
        return "no_backup"
    if aspect == BACKUP and after["others"]:
        return "litter"
    return "overwritten" if aspect == FAILURE and after["same_file"] else None


def _judge_refusal(after: Plain, before: dict[str, Any], bad_tensor: str) -> str | None:
    if after["path"] in ("poisoned", "changed"):
        return "poison_saved"
    if any(after[key] != before[key] for key in before):
        return "files_touched"
    if not str(after["error"]).startswith("ValueError"):
        return "silent_refusal"
    if bad_tensor not in after["error"]:
        return "unnamed_poison"
    return "litter" if after["others"] else None


def _judge_failure(after: Plain, held: Any) -> str | None:
    if any(each != held for each in [after["path"], *after["half_way"]]):
        return "not_atomic"
    return None if str(after["error"]).startswith("OSError") else "error_swallowed"


QUESTION = Question(
    id="safe_save",
    points={BACKUP: 3.0, POISON: 4.0, FAILURE: 3.0},
    cases=cases,
    observe=observe,
    judge=judge,
    hints=(
        "List the steps, and after each ask: if the process died here, is there a good `path`?",
        "The order is all that matters. Whatever can fail, the check and the slow write, comes "
        "before anything that touches `path` or `backup`. The first save has nothing to back up.",
        "Look up `Path.with_name`, `Path.exists`, `shutil.copyfile` and `Path.replace`. Unlike "
        "`rename`, `replace` also works on Windows when the target exists.",
    ),
    section=SAVING,
    off_limits=("scan",),
)
