"""The output folder: its settings, and one record per student. docs/grading.md has the formats.

A record is written, whole or not at all, as soon as its student is graded. Everything else in
the folder is made from the records and the gradebook, so a run can be killed at any moment.
"""

import contextlib
import hashlib
import json
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from teachsafe.core.errors import InputError

FORMAT = 1
SETTINGS = "teachsafe.json"
OUTPUTS = """grades.csv report.html lms-import.csv feedback records gradebook.db nbgrader_config.py
source submitted autograded""".split()  # noqa: SIM905
NOT_IN_FILE_NAMES = r'[<>:"/\\|?*]|^(?i:con|prn|aux|nul|com\d|lpt\d)$' if os.name == "nt" else "/"
# nbgrader's export quotes nothing, and formgrader puts ids into pages, addresses and patterns.
NOT_IN_GRADEBOOK = r"""[,"'<>&\\/:|?*#%\[\]`]|^[=+\-@\s]|[\s.]$"""


@dataclass
class Record:
    student: str
    name: str
    file: str  # The student's id as a file name.
    gradebook_id: str
    fingerprint: str = ""  # Of everything that the score depends on.
    digest: str = ""  # Of the last notebook that could be graded.
    questions: dict[str, Any] | None = None  # None: ungradable.
    written: list[str] = field(default_factory=list)  # The written answers that were given.
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    file_notes: list[str] = field(default_factory=list)  # About what was handed in, not the code.
    file_doubts: list[str] = field(default_factory=list)
    earlier_score: float | None = None  # What it had before it became ungradable.
    resubmitted: bool = False  # Since the gradebook was last brought up to date.


class Store:
    def __init__(
        self, root: Path, assignment: str, seed: int | None, stack: contextlib.ExitStack
    ) -> None:
        self.root = root
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file; give --out a folder.")
        in_the_way = [name for name in OUTPUTS if (root / name).exists()]
        if in_the_way and not (root / SETTINGS).exists():
            raise InputError(
                f"{root} has a {in_the_way[0]} from elsewhere; give --out a new folder."
            )
        root.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(root / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"another run is grading into {root}; wait for it to end.") from None
        settings = self._settings(assignment)
        self.seed: int = settings["seed"] if seed is None else seed
        write(root / SETTINGS, json.dumps({**settings, "seed": self.seed}, indent=1))
        self.records: dict[str, Record] = {}
        for path in sorted(root.glob("records/*.json")):
            with contextlib.suppress(ValueError, TypeError):  # A damaged one is graded again.
                record = Record(**json.loads(path.read_text(encoding="utf-8")))
                self.records[record.student] = record
        self._files = {record.file.casefold() for record in self.records.values()}

    def _settings(self, assignment: str) -> dict[str, Any]:
        path = self.root / SETTINGS
        if not path.exists():
            return {"format": FORMAT, "assignment": assignment, "seed": secrets.randbelow(2**31)}
        try:
            settings = json.loads(path.read_text(encoding="utf-8-sig"))
            if settings["format"] > FORMAT:
                raise InputError(f"{self.root} was written by a newer teachsafe; upgrade this one.")
            theirs, settings["seed"] = settings["assignment"], int(settings["seed"])
        except InputError:
            raise
        except (ValueError, TypeError, KeyError):
            raise InputError(
                f"{path} is damaged; restore it, or give --out a new folder."
            ) from None
        if theirs != assignment:
            raise InputError(f"{self.root} holds the grades of {theirs}; give --out a new folder.")
        return settings

    def record_of(self, student: str) -> Record:
        if student not in self.records:
            # Many disks take "Ann" and "ann" for one name.
            clash = student.casefold() in self._files
            file = _safe(student, NOT_IN_FILE_NAMES, clash)
            self._files.add(file.casefold())
            self.records[student] = Record(
                student, "", file, _safe(student, NOT_IN_GRADEBOOK, clash)
            )
        return self.records[student]

    def save(self, record: Record) -> None:
        write(self.root / "records" / f"{record.file}.json", json.dumps(vars(record)))


def write(path: Path, text: str) -> None:
    """Whole or not at all, and only if it differs from what is there."""
    data = text.encode("utf-8", "replace")
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(".partial")
    partial.write_bytes(data)
    os.replace(partial, path)


def _safe(student: str, forbidden: str, clash: bool) -> str:
    safe = re.sub(forbidden, "_", student).encode()[:200].decode(errors="ignore")
    if safe == student and not clash:
        return student
    return f"{safe}-{hashlib.sha256(student.encode()).hexdigest()[:6]}"
