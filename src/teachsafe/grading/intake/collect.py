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
from teachsafe.grading.intake.lms_names import Origin, Source
from teachsafe.grading.intake.sources import Clues, Download, identify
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


def collect(
    paths: Sequence[Path], clues: Clues, out: Path, stack: contextlib.ExitStack
) -> list[Submission]:
    """Finds each student's files in `paths`, outside `out`. `stack` keeps the zips open."""
    paths = list({path.resolve(): path for path in paths}.values())
    files_in = {path: list_files(path, out.resolve(), stack) for path in paths}
    # Notebooks that are named one by one, as a shell's * does, are read as one folder would be.
    loose = [path for path in paths if path.is_file() and not is_zip(path)]
    loose_download = identify([files_in[path][0].name for path in loose], clues)

    people: dict[tuple[Source, str, Path | None], list[Upload]] = {}
    for path, files in files_in.items():
        download = loose_download
        if path not in loose:
            files, download = _unwrapped(files, is_zip(path), clues)
        for upload in _uploads(files, download, path, clues):
            source, student = upload.origin.source, upload.origin.student
            # An LMS's id is one person in every download. A mere name may be two people's.
            key = (source, student, path if source is Source.PLAIN else None)
            people.setdefault(key, []).append(upload)
    return _submissions(people)


def _submissions(people: dict[tuple[Source, str, Path | None], list[Upload]]) -> list[Submission]:
    """Gives namesakes different labels, and turns every doubt about a person into a remark."""
    namesakes = Counter(student for _, student, _ in people)
    submissions: dict[str, Submission] = {}
    for (_, student, path), uploads in people.items():
        label, number = student, 1
        while label in submissions or (label != student and label in namesakes):
            number += 1
            label = f"{student}-{number}"
        doubts = list(dict.fromkeys(origin.doubt for origin, _ in uploads if origin.doubt))
        if namesakes[student] > 1:
            where = f"; this one is from {path}" if path else ""
            doubts.append(f"{namesakes[student]} submissions are named {student}{where}")
        remarks = [Remark(Kind.IDENTITY, doubt, needs_review=True) for doubt in doubts]
        submissions[label] = Submission(label, uploads, remarks)
    return list(submissions.values())


def _uploads(files: list[File], download: Download, path: Path, clues: Clues) -> list[Upload]:
    uploads = []
    for file in files:
        if origin := download.origins.get(file.parts[0]):
            uploads.append(Upload(origin, file))
        elif student := _plain_student(file, path):
            doubt = download.doubt_about_plain_names
            uploads.append(Upload(Origin(student=student, name=student, doubt=doubt), file))
    if not uploads:
        raise InputError(f"{path} holds no notebook; give notebooks, a folder or an LMS zip.")
    sources = {origin.source for origin, _ in uploads}
    if clues.source and clues.source not in sources:
        raise InputError(
            f"no name in {path} has the form that {clues.source.title()} gives it; "
            "check --source, or leave it out."
        )
    return _named_by_receipts(uploads) if Source.BLACKBOARD in sources else uploads


def _unwrapped(files: list[File], is_zipped: bool, clues: Clues) -> tuple[list[File], Download]:
    """A download that was unpacked and zipped again has one folder around everything."""
    files = [file for file in files if file.parts != BRIGHTSPACE_INDEX]
    download = identify([file.parts[0] for file in files], clues)
    while not download.origins and len({file.parts[0] for file in files}) == 1:
        inner = [replace(file, parts=file.parts[1:]) for file in files]
        inner = [file for file in inner if file.parts not in [(), BRIGHTSPACE_INDEX]]
        inner_download = identify([file.parts[0] for file in inner], clues)
        is_lms = inner_download != Download()
        several = len({file.parts[0] for file in inner if ".ipynb" in file.name.lower()}) > 1
        # Outside a zip, a lone folder is more likely one student's, so it takes both signs.
        is_wrapper = (several or is_lms) if is_zipped else (several and is_lms)
        if not is_wrapper:
            break
        files, download = inner, inner_download
    return files, download


def _plain_student(file: File, path: Path) -> str:
    """The student whom a plain name stands for, or "" if the file is nobody's work."""
    if len(file.parts) > 1 or file.open is None:
        return file.parts[0]
    if match := WORK.fullmatch(file.name):
        return match[1]
    was_named_in_the_call = path.is_file() and not is_zip(path)
    return PurePosixPath(file.name).stem if was_named_in_the_call else ""


def _named_by_receipts(uploads: list[Upload]) -> list[Upload]:
    """Blackboard puts the name in a receipt. And both title and username may hold a "_"."""
    prefixes = {_title_and_username(origin) for origin, _ in uploads if origin.title}
    title = os.path.commonprefix(list(prefixes)).rpartition("_")[0]
    people = {}
    for origin, file in uploads:
        if origin.is_receipt:
            with contextlib.suppress(Ungradable):
                if match := RECEIPT_NAME.match(decode(file.read())[:RECEIPT_CHARACTERS]):
                    people[_title_and_username(origin)] = match["username"], match["name"]
    named = []
    for origin, file in uploads:
        if origin.title:
            prefix = _title_and_username(origin)
            student, name = people.get(prefix, ("", ""))
            if not student or not prefix.endswith(f"_{student}"):
                student = prefix.removeprefix(f"{title}_") if title else origin.student
            origin = replace(origin, student=student, name=name)
        named.append(Upload(origin, file))
    return named


def _title_and_username(origin: Origin) -> str:
    return f"{origin.title}_{origin.student}"
