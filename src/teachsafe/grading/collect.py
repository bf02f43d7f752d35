"""Sorts the files of folders and downloads by student."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from teachsafe.core.errors import InputError
from teachsafe.grading.files import File, is_zip, list_files
from teachsafe.grading.lms_names import Origin, origin_of
from teachsafe.grading.notebook import Ungradable

# At the top of a folder these may be somebody's work. Anything else there is the instructor's.
WORK = re.compile(r"(.+?)(\.ipynb(\.\w+)?|\.(pdf|py|zip|rar|7z|docx?|html))", re.I)


@dataclass
class Submission:
    student: str
    files: list[tuple[Origin, File]]
    doubts: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return next((origin.name for origin, _ in reversed(self.files) if origin.name), "")


def collect(paths: Sequence[Path], out: Path, stack: contextlib.ExitStack) -> list[Submission]:
    people: dict[tuple[str, str, Path | None], list[tuple[Origin, File]]] = {}
    for path in {path.resolve(): path for path in paths}.values():
        files = list_files(path, out.resolve(), stack)
        found = _with_origins(files, path)
        if not found:
            raise InputError(f"{path} holds no notebook; give notebooks, a folder or an LMS zip.")
        for origin, file in found:
            # An LMS's id is one person in every download. A mere name may be two people's.
            key = (origin.lms, origin.student, None if origin.lms else path)
            people.setdefault(key, []).append((origin, file))
    counts, taken = Counter(student for _, student, _ in people), set()
    submissions = []
    for (_, student, source), found in people.items():
        label, number = student, 1
        while label in taken or (label != student and label in counts):
            label = f"{student}-{(number := number + 1)}"
        taken.add(label)
        submissions.append(Submission(label, found))
        if counts[student] > 1:
            where = f"; this one is from {source}" if source else ""
            submissions[-1].doubts.append(
                f"{counts[student]} submissions are named {student}{where}"
            )
    return submissions


def _with_origins(files: list[File], path: Path) -> list[tuple[Origin, File]]:
    files = [file for file in files if file.parts != ("index.html",)]
    zipped, lms = is_zip(path), _lms_of(files)
    # A download that was unpacked and zipped again has one folder around everything.
    while not lms and len({file.parts[0] for file in files}) == 1:
        inner = [
            replace(f, parts=f.parts[1:]) for f in files if f.parts[1:] not in [(), ("index.html",)]
        ]
        lms = _lms_of(inner)
        several = len({file.parts[0] for file in inner if ".ipynb" in file.name.lower()}) > 1
        if not (zipped and (several or lms)) and not (several and lms):
            lms = ""
            break
        files = inner
    found = []
    for file in files:
        origin = (lms and origin_of(file.parts[0], lms)) or _plain_origin(file, path)
        if origin:
            found.append((origin, file))
    return _from_receipts(found) if lms == "Blackboard" else found


def _lms_of(files: list[File]) -> str:
    """The system whose pattern fits most of the names, if there is one."""
    names = {file.parts[0] for file in files}
    origins = {name: origin for name in names if (origin := origin_of(name))}
    if not origins:
        return ""
    lms, count = Counter(origin.lms for origin in origins.values()).most_common(1)[0]
    if lms == "Canvas":
        # Names such as lab_1_2_ann.ipynb fit too, but Canvas gives no two files one number.
        uploads = [origin.upload for origin in origins.values() if origin.upload]
        others = {file.parts[0] for file in files if ".ipynb" in file.name} - origins.keys()
        if len(set(uploads)) <= len(uploads) / 2 and _one_person(origins) or len(others) > count:
            return ""
    return lms


def _one_person(origins: dict[str, Origin]) -> bool:
    return len({origin.student for origin in origins.values()}) == 1


def _plain_origin(file: File, path: Path) -> Origin | None:
    if len(file.parts) > 1 or file.open is None:
        student = file.parts[0]
    elif match := WORK.fullmatch(file.name):
        student = match[1]
    elif path.is_file() and not is_zip(path):  # It was named on the command line.
        student = PurePosixPath(file.name).stem
    else:
        return None
    return Origin("", student, student)


def _from_receipts(found: list[tuple[Origin, File]]) -> list[tuple[Origin, File]]:
    """Blackboard puts the name in a receipt. And both title and username may hold a "_"."""
    heads = {f"{origin.title}_{origin.student}" for origin, _ in found if origin.lms}
    title = os.path.commonprefix(list(heads)).rpartition("_")[0]
    people = {}
    for origin, file in found:
        if origin.is_receipt:
            with contextlib.suppress(Ungradable):
                text = file.read()[:1000].decode("utf-8-sig", "replace")
                if match := re.match(r"[^:\n]+: *(.*?) \(([^()\n]+)\)\s*$", text, re.M):
                    people[f"{origin.title}_{origin.student}"] = match[2], match[1]
    mended = []
    for origin, file in found:
        head = f"{origin.title}_{origin.student}"
        if origin.lms:
            student, name = people.get(head, ("", ""))
            if not head.endswith(f"_{student}") or not student:
                student = head.removeprefix(f"{title}_") if title else origin.student
            origin = replace(origin, student=student, name=name)
        mended.append((origin, file))
    return mended
