"""Sorts the files of folders and downloads by student."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from teachsafe.core.errors import InputError
from teachsafe.core.text import decode
from teachsafe.grading.intake.files import File, is_zip, list_files
from teachsafe.grading.intake.lms_names import Lms, Origin, origin_of
from teachsafe.grading.remarks import Kind, Remark, Ungradable

# At the top of a folder these may be somebody's work. Anything else there is the instructor's.
WORK = re.compile(r"(.+?)(\.ipynb(\.\w+)?|\.(pdf|py|zip|rar|7z|docx?|html))", re.I)
BRIGHTSPACE_INDEX = ("index.html",)
# The first line of Blackboard's receipt: "Name: Full Name (username)".
RECEIPT_NAME = re.compile(r"[^:\n]+: *(?P<name>.*?) \((?P<username>[^()\n]+)\)\s*$", re.M)
RECEIPT_CHARACTERS = 1000


class Upload(NamedTuple):
    """A file, and who handed it in when."""

    origin: Origin
    file: File


@dataclass
class Submission:
    """Everything that one student handed in."""

    student: str
    uploads: list[Upload]
    remarks: list[Remark] = field(default_factory=list)

    @property
    def name(self) -> str:
        return next((each.origin.name for each in reversed(self.uploads) if each.origin.name), "")


def collect(paths: Sequence[Path], out: Path, stack: contextlib.ExitStack) -> list[Submission]:
    """Finds each student's files in `paths`, outside `out`. `stack` keeps the zips open."""
    people: dict[tuple[Lms | None, str, Path | None], list[Upload]] = {}
    for path in {path.resolve(): path for path in paths}.values():
        uploads = _uploads(list_files(path, out.resolve(), stack), path)
        if not uploads:
            raise InputError(f"{path} holds no notebook; give notebooks, a folder or an LMS zip.")
        for upload in uploads:
            lms, student = upload.origin.lms, upload.origin.student
            # An LMS's id is one person in every download. A mere name may be two people's.
            people.setdefault((lms, student, None if lms else path), []).append(upload)

    namesakes = Counter(student for _, student, _ in people)
    submissions: dict[str, Submission] = {}
    for (_, student, source), uploads in people.items():
        label, number = student, 1
        while label in submissions or (label != student and label in namesakes):
            number += 1
            label = f"{student}-{number}"
        submissions[label] = Submission(label, uploads)
        if namesakes[student] > 1:
            where = f"; this one is from {source}" if source else ""
            text = f"{namesakes[student]} submissions are named {student}{where}"
            submissions[label].remarks.append(Remark(Kind.FILES, text, needs_review=True))
    return list(submissions.values())


def _uploads(files: list[File], path: Path) -> list[Upload]:
    files, lms = _unwrapped(files, is_zip(path))
    uploads = []
    for file in files:
        origin = (lms and origin_of(file.parts[0], lms)) or _plain_origin(file, path)
        if origin:
            uploads.append(Upload(origin, file))
    return _named_by_receipts(uploads) if lms is Lms.BLACKBOARD else uploads


def _unwrapped(files: list[File], is_zipped: bool) -> tuple[list[File], Lms | None]:
    """A download that was unpacked and zipped again has one folder around everything."""
    files = [file for file in files if file.parts != BRIGHTSPACE_INDEX]
    lms = _lms_of(files)
    while not lms and len({file.parts[0] for file in files}) == 1:
        inner = [replace(file, parts=file.parts[1:]) for file in files]
        inner = [file for file in inner if file.parts not in [(), BRIGHTSPACE_INDEX]]
        lms = _lms_of(inner)
        several = len({file.parts[0] for file in inner if ".ipynb" in file.name.lower()}) > 1
        # Outside a zip, a lone folder is more likely one student's, so it takes both signs.
        is_wrapper = (several or lms) if is_zipped else (several and lms)
        if not is_wrapper:
            return files, None
        files = inner
    return files, lms


def _lms_of(files: list[File]) -> Lms | None:
    """The system whose pattern fits most of the names, if there is one."""
    names = {file.parts[0] for file in files}
    origins = {name: origin for name in names if (origin := origin_of(name))}
    if not origins:
        return None
    lms, count = Counter(origin.lms for origin in origins.values()).most_common(1)[0]
    if lms is Lms.CANVAS:
        # Names such as lab_1_2_ann.ipynb fit too, but Canvas gives no two files one number.
        numbers = [origin.file_number for origin in origins.values() if origin.file_number]
        numbers_repeat = len(set(numbers)) <= len(numbers) / 2
        is_one_person = len({origin.student for origin in origins.values()}) == 1
        others = {file.parts[0] for file in files if ".ipynb" in file.name} - origins.keys()
        if (numbers_repeat and is_one_person) or len(others) > count:
            return None
    return lms


def _plain_origin(file: File, path: Path) -> Origin | None:
    if len(file.parts) > 1 or file.open is None:
        student = file.parts[0]
    elif match := WORK.fullmatch(file.name):
        student = match[1]
    elif path.is_file() and not is_zip(path):  # It was named on the command line.
        student = PurePosixPath(file.name).stem
    else:
        return None
    return Origin(student=student, name=student)


def _named_by_receipts(uploads: list[Upload]) -> list[Upload]:
    """Blackboard puts the name in a receipt. And both title and username may hold a "_"."""
    prefixes = {_title_and_username(origin) for origin, _ in uploads if origin.lms}
    title = os.path.commonprefix(list(prefixes)).rpartition("_")[0]
    people = {}
    for origin, file in uploads:
        if origin.is_receipt:
            with contextlib.suppress(Ungradable):
                if match := RECEIPT_NAME.match(decode(file.read())[:RECEIPT_CHARACTERS]):
                    people[_title_and_username(origin)] = match["username"], match["name"]
    named = []
    for origin, file in uploads:
        if origin.lms:
            prefix = _title_and_username(origin)
            student, name = people.get(prefix, ("", ""))
            if not student or not prefix.endswith(f"_{student}"):
                student = prefix.removeprefix(f"{title}_") if title else origin.student
            origin = replace(origin, student=student, name=name)
        named.append(Upload(origin, file))
    return named


def _title_and_username(origin: Origin) -> str:
    return f"{origin.title}_{origin.student}"
