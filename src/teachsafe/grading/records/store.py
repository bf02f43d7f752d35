"""The output folder: its settings, and one record per student.

A record is written, whole or not at all, as soon as its student is graded. The reports are
made anew from the records and the gradebook, so a run can be killed at any moment.
"""

import contextlib
import hashlib
import json
import os
import re
import secrets
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from teachsafe.core.errors import InputError
from teachsafe.grading.records.migrations import FORMAT
from teachsafe.grading.records.record import Record

SETTINGS = "teachsafe.json"
OUTPUTS = """grades.csv report.html lms-import.csv feedback feedback.zip records gradebook.db
nbgrader_config.py source submitted autograded""".split()  # noqa: SIM905
NOT_IN_FILE_NAMES = r'[<>:"/\\|?*]|^(?i:con|prn|aux|nul|com\d|lpt\d)$' if os.name == "nt" else "/"
# nbgrader's export quotes nothing, and formgrader puts ids into pages, addresses and patterns.
NOT_IN_GRADEBOOK = r"""[,"'<>&\\/:|?*#%\[\]`]|^[=+\-@\s]|[\s.]$"""
FILE_NAME_BYTES, HASH_CHARACTERS = 200, 6


class Store:
    """The output folder of one assignment, locked against other runs until `stack` closes."""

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
        settings: dict[str, Any] = {"assignment": assignment, "seed": secrets.randbelow(2**31)}
        if (root / SETTINGS).exists():
            settings = read_settings(root)
        if (theirs := settings["assignment"]) != assignment:
            raise InputError(f"{root} holds the grades of {theirs}; give --out a new folder.")
        self.seed: int = settings["seed"] if seed is None else seed
        settings |= {"format": FORMAT, "seed": self.seed}
        write(root / SETTINGS, json.dumps(settings, indent=1))
        self.records = read_records(root)
        self._file_names = {record.file.casefold() for record in self.records.values()}

    def record_of(self, student: str) -> Record:
        """Returns the student's record, which is empty if they are new."""
        if student not in self.records:
            # Many disks take "Ann" and "ann" for one name.
            clash = student.casefold() in self._file_names
            file = _safe_name(student, NOT_IN_FILE_NAMES, clash)
            self._file_names.add(file.casefold())
            self.records[student] = Record(
                student, "", file, _safe_name(student, NOT_IN_GRADEBOOK, clash)
            )
        return self.records[student]

    def save(self, record: Record) -> None:
        """Writes one record to disk."""
        write(self.root / "records" / f"{record.file}.json", record.to_json())


def read_settings(root: Path) -> dict[str, Any]:
    """Reads an output folder's format, assignment and seed."""
    path = root / SETTINGS
    try:
        settings = json.loads(path.read_text(encoding="utf-8-sig"))
        if settings["format"] <= FORMAT:
            return settings | {"assignment": settings["assignment"], "seed": int(settings["seed"])}
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged; restore it, or give --out a new folder.") from None
    raise InputError(f"{root} was written by a newer teachsafe; upgrade this one.")


def read_records(root: Path) -> dict[str, Record]:
    """Reads an output folder's records, by student. A damaged one is left to be graded again."""
    records = {}
    for path in sorted(root.glob("records/*.json")):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            record = Record.from_json(path.read_text(encoding="utf-8"))
            records[record.student] = record
    return records


def write(path: Path, content: str | bytes) -> None:
    """Writes a file whole or not at all, and only if it differs from what is there."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(".partial")
    partial.write_bytes(data)
    os.replace(partial, path)


def _safe_name(student: str, forbidden: str, clash: bool) -> str:
    """An id that had to be changed gets a hash of the original, so that no two become one."""
    safe = re.sub(forbidden, "_", student).encode()[:FILE_NAME_BYTES].decode(errors="ignore")
    if safe == student and not clash:
        return student
    return f"{safe}-{hashlib.sha256(student.encode()).hexdigest()[:HASH_CHARACTERS]}"
