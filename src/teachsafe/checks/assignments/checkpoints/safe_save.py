"""Question 2: a save that never costs a good file."""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from teachsafe.checks.assignments.checkpoints import states
from teachsafe.checks.assignments.checkpoints.states import INF, NAN, PLACES
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict
from teachsafe.core.off_limits import OffLimits

BACKUP, POISON, FAILURE = "saves and keeps a backup", "refuses poison", "survives a failed write"


def cases(seed: int) -> list[Case]:
    rng = random.Random(seed)

    def case(aspect: str, *steps: dict[str, Any]) -> Case:
        """One folder, and a save into it for each step."""
        saves = [{"tag": states.new_tag(rng), **step} for step in steps]
        lines = [f"save {number}: {_describe(save)}" for number, save in enumerate(saves, 1)]
        return Case(aspect, {"saves": saves}, "\n".join(lines))

    clean: dict[str, Any] = {}
    disk_full = {"fails": True}
    poisons = [{"place": place, "value": value} for place in PLACES for value in (NAN, INF)]
    return [
        case(BACKUP, clean, clean, clean),
        *(case(POISON, clean, poison) for poison in poisons),
        case(POISON, rng.choice(poisons), clean, clean, rng.choice(poisons), clean),
        case(FAILURE, clean, disk_full, clean),
    ]


def _describe(save: dict[str, Any]) -> str:
    if "place" in save:
        return f"{save['value']} in {PLACES[save['place']]}"
    return "clean, but the disk fills up during the write" if "fails" in save else "clean"


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return [_observe_save(answer, save, Path(folder)) for save in inputs["saves"]]


def _observe_save(answer: Callable, save: dict[str, Any], folder: Path) -> Plain:
    """Calls the answer once, and notes what the folder holds afterwards."""
    path, backup = folder / "last.pt", folder / "previous.pt"
    state = states.checkpoint(save["tag"], save.get("place"), save.get("value", NAN))
    failure = _FailsWhenWritten(path)
    if "fails" in save:
        state["notes"] = failure
    file_before = _file_id(path)
    error = None
    try:
        answer(state, path, backup)
    except (NotImplementedError, OffLimits):
        raise
    except Exception as caught:
        error = states.describe_error(caught)
    return {
        "error": error,
        "path": states.tag_in(path),
        "backup": states.tag_in(backup),
        "half_way": failure.held_half_way,
        "same_file": bool(file_before) and file_before == _file_id(path),
        "others": sorted(each.name for each in folder.iterdir() if each not in (path, backup)),
    }


class _FailsWhenWritten:
    """Stops a save half-way, and notes what a kill at that moment would have left in `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.held_half_way: list[int | str] = []

    def __deepcopy__(self, memo: dict) -> "_FailsWhenWritten":
        return self

    def __reduce__(self) -> NoReturn:
        self.held_half_way.append(states.tag_in(self.path))
        raise OSError("No space left on device")


def _file_id(path: Path) -> int:
    """A rename puts another file under the name; overwriting keeps the same one. 0: unknown."""
    return path.stat().st_ino if path.exists() else 0


def judge(case: Case, seen: Plain) -> Verdict:
    """Each aspect judges only its own rules, so that one mistake costs one aspect."""
    saves = case.inputs["saves"]
    before = {"path": "missing", "backup": "missing"}
    for index, (save, after) in enumerate(zip(saves, seen, strict=True)):
        if "place" in save:
            right = before
            mistake = _judge_refusal(after, before, PLACES[save["place"]])
        elif "fails" in save:
            right = {"path": before["path"]}
            mistake = _judge_failure(after, before["path"])
        else:
            right = {"path": save["tag"]}
            if case.aspect == BACKUP:
                right["backup"] = before["path"]
            mistake = _judge_success(after, right, case.aspect)
            if not mistake and case.aspect == FAILURE and after["same_file"]:
                return NamedMistake("overwritten")  # The files are right, so none are shown.
        if mistake:
            return mistake.showing(*_compare(saves, index, after, right))
        before = {"path": after["path"], "backup": after["backup"]}
    return None


def _judge_success(after: Plain, right: dict[str, Any], aspect: str) -> NamedMistake | None:
    if after["error"]:
        return NamedMistake("clean_refused")
    if after["path"] != right["path"]:
        return NamedMistake("not_saved")
    if aspect == BACKUP and after["backup"] != right["backup"]:
        return NamedMistake("no_backup")
    if aspect == BACKUP and after["others"]:
        return NamedMistake("litter")
    return None


def _judge_refusal(after: Plain, before: dict[str, Any], bad_tensor: str) -> NamedMistake | None:
    if after["path"] in ("poisoned", "changed"):
        return NamedMistake("poison_saved")
    if any(after[file] != before[file] for file in before):
        return NamedMistake("files_touched")
    if not str(after["error"]).startswith("ValueError"):
        return NamedMistake("silent_refusal")
    if bad_tensor not in after["error"]:
        return NamedMistake("unnamed_poison")
    if after["others"]:
        return NamedMistake("litter")
    return None


def _judge_failure(after: Plain, held_before: Any) -> NamedMistake | None:
    if any(held != held_before for held in [after["path"], *after["half_way"]]):
        return NamedMistake("not_atomic")
    if not str(after["error"]).startswith("OSError"):
        return NamedMistake("error_swallowed")
    return None


def _compare(saves: list[dict], index: int, after: Plain, right: dict[str, Any]) -> tuple[str, str]:
    """What the folder held after one of the saves, and what it should have held."""
    names = {save["tag"]: f"save {number}" for number, save in enumerate(saves, 1)}

    def contents(held: dict[str, Any]) -> list[str]:
        files = [f"{file}: {names.get(held[file], held[file])}" for file in right]
        return [f"after save {index + 1}", *files]

    yours = contents(after)
    yours += [f"path half-way: {names.get(tag, tag)}" for tag in after["half_way"][:1]]
    yours += [f"also there: {name}" for name in after["others"][:3]]
    yours.append(f"raised {after['error'] or 'nothing'}"[:300])

    expected = contents(right)
    if "place" in saves[index]:
        expected.append(f"raised ValueError: ... {PLACES[saves[index]['place']]} ...")
    elif "fails" in saves[index]:
        expected += [f"path half-way: {names[right['path']]}", "raised OSError"]
    return "\n".join(yours), "\n".join(expected)


QUESTION = Question(
    id="safe_save",
    points={BACKUP: 3.0, POISON: 4.0, FAILURE: 3.0},
    cases=cases,
    observe=observe,
    judge=judge,
    off_limits=("scan",),
)
