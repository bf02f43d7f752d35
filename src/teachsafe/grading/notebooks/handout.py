"""The notebook that was handed out, and the role of each of its cells."""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from teachsafe.core.errors import InputError
from teachsafe.core.package import PACKAGE


class Role(Enum):
    """What a cell of the handout is for."""

    ANSWER = auto()  # Code that the student fills in.
    WRITTEN = auto()  # Text that the student fills in, graded by hand.
    TEST = auto()  # A call of check().
    READ_ONLY = auto()  # Code that is restored before grading.
    EXPERIMENT = auto()  # Code that the student may run, change or delete.
    TEXT = auto()


@dataclass(frozen=True)
class Slot:
    """One cell of the handout."""

    role: Role
    name: str  # nbgrader's grade_id, or else the cell's id.
    source: str
    points: float
    cell: dict[str, Any]  # As it stands in the file.


@dataclass(frozen=True)
class Handout:
    """An assignment's notebook in exercises/."""

    assignment: str
    path: Path
    metadata: dict[str, Any]
    slots: list[Slot]

    def with_role(self, role: Role) -> list[Slot]:
        return [slot for slot in self.slots if slot.role is role]

    @property
    def question_ids(self) -> list[str]:
        return [slot.name for slot in self.with_role(Role.ANSWER)]

    @property
    def written_points(self) -> float:
        return sum(slot.points for slot in self.with_role(Role.WRITTEN))

    @property
    def course_modules(self) -> list[str]:
        """Whatever its read-only cells may import from this package."""
        code = "\n".join(slot.source for slot in self.with_role(Role.READ_ONLY))
        modules = re.findall(r"^\s*(?:from|import) (teachsafe\.[\w.]+)", code, re.M)
        for package, names in re.findall(r"^\s*from (teachsafe\.\S+) import (\w.*)", code, re.M):
            modules += [f"{package}.{name.split()[0]}" for name in names.split(",") if name.strip()]
        return modules


def load_handout(assignment: str) -> Handout:
    """Reads the handout of an assignment, or raises an InputError that lists the assignments."""
    # A wheel carries the exercises inside the package, and a clone has them at its root.
    folder = PACKAGE / "exercises"
    folder = folder if folder.is_dir() else PACKAGE.parents[1] / "exercises"
    paths = {path.stem: path for path in folder.glob("*/*.ipynb") if path.stem == path.parent.name}
    if assignment not in paths:
        raise InputError(
            f"there is no assignment {assignment!r}; choose from {', '.join(sorted(paths))}."
        )
    return read_handout(paths[assignment])


def read_handout(path: Path) -> Handout:
    """Reads a notebook that is named after its assignment."""
    notebook = json.loads(path.read_text(encoding="utf-8"))
    slots = [_slot(cell) for cell in notebook["cells"]]
    return Handout(path.stem, path, notebook["metadata"], slots)


def mentions_assignment(text: str, assignment: str) -> bool:
    """Whether a title or a file's name holds the assignment's name, as "Lab 2: Safe ops" does."""
    return bool(re.search(r"[\W_]*".join(assignment.split("_")), text, re.I))


def _slot(cell: dict[str, Any]) -> Slot:
    labels = cell["metadata"].get("nbgrader", {})
    role = _role(labels, is_code=cell["cell_type"] == "code")
    name = labels.get("grade_id", cell.get("id", ""))
    return Slot(role, name, "".join(cell["source"]), labels.get("points", 0), cell)


def _role(labels: dict[str, Any], is_code: bool) -> Role:
    if labels.get("solution"):
        return Role.ANSWER if is_code else Role.WRITTEN
    if not is_code:
        return Role.TEXT
    if labels.get("grade"):
        return Role.TEST
    return Role.READ_ONLY if labels.get("locked") else Role.EXPERIMENT
