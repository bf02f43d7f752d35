"""The notebook that was handed out, and the role of each of its cells."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teachsafe.core.errors import InputError

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Slot:
    role: str  # answer, written, test, given (read-only code), scratch or text.
    name: str
    source: str
    points: float
    cell: dict[str, Any]


@dataclass(frozen=True)
class Template:
    assignment: str
    path: Path
    metadata: dict[str, Any]
    slots: list[Slot]

    def names(self, role: str) -> list[str]:
        return [slot.name for slot in self.slots if slot.role == role]

    @property
    def course_modules(self) -> list[str]:
        """Whatever its read-only cells may import from this package."""
        code = "\n".join(slot.source for slot in self.slots if slot.role == "given")
        modules = re.findall(r"^\s*(?:from|import) (teachsafe\.[\w.]+)", code, re.M)
        for package, names in re.findall(r"^\s*from (teachsafe\.\S+) import (\w.*)", code, re.M):
            modules += [f"{package}.{name.split()[0]}" for name in names.split(",") if name.strip()]
        return modules


def load_template(assignment: str) -> Template:
    # A wheel carries the exercises inside the package, and a clone has them at its root.
    folder = PACKAGE / "exercises"
    folder = folder if folder.is_dir() else PACKAGE.parents[1] / "exercises"
    paths = {path.stem: path for path in folder.glob("*/*.ipynb") if path.stem == path.parent.name}
    if assignment not in paths:
        raise InputError(
            f"there is no assignment {assignment!r}; choose from {', '.join(sorted(paths))}."
        )
    notebook = json.loads(paths[assignment].read_text(encoding="utf-8"))
    slots = [_slot(cell) for cell in notebook["cells"]]
    return Template(assignment, paths[assignment], notebook["metadata"], slots)


def _slot(cell: dict[str, Any]) -> Slot:
    labels, is_code = cell["metadata"].get("nbgrader", {}), cell["cell_type"] == "code"
    if labels.get("solution"):
        role = "answer" if is_code else "written"
    elif not is_code:
        role = "text"
    else:
        role = "test" if labels.get("grade") else "given" if labels.get("locked") else "scratch"
    name = labels.get("grade_id", cell.get("id", ""))
    return Slot(role, name, "".join(cell["source"]), labels.get("points", 0), cell)
