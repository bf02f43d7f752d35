"""Picks the one notebook that counts among a student's files, and plans its run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from teachsafe.grading import limits
from teachsafe.grading.intake.collect import Submission, Upload
from teachsafe.grading.intake.files import File, files_inside
from teachsafe.grading.intake.lms_names import split_copy_number
from teachsafe.grading.notebooks.handout import Handout
from teachsafe.grading.notebooks.plan import Plan
from teachsafe.grading.notebooks.planner import make_plan
from teachsafe.grading.notebooks.reader import read_notebook
from teachsafe.grading.remarks import Kind, Remark, Ungradable


@dataclass
class Choice:
    """The notebook that counts, and remarks on how it was chosen."""

    plan: Plan | None = None  # None: ungradable, and the first remark says why.
    digest: str = ""
    remarks: list[Remark] = field(default_factory=list)


@dataclass(frozen=True)
class _Usable:
    upload: Upload
    plan: Plan
    digest: str


@dataclass(frozen=True)
class _Unusable:
    upload: Upload
    cause: str


def choose(submission: Submission, handout: Handout, due: datetime | None = None) -> Choice:
    """Takes the latest attempt, and within it the last upload or else the fullest notebook."""
    uploads, about_attempts = _latest_attempt(submission)
    remarks = [*submission.remarks, *about_attempts]
    tried = list(_try_files(uploads, handout))
    usable = [each for each in tried if isinstance(each, _Usable)]
    unusable = [each for each in tried if isinstance(each, _Unusable)]
    if not usable:
        cause = unusable[0].cause if unusable else "no file was handed in"
        return Choice(remarks=[Remark(Kind.FILES, cause, needs_review=True), *remarks])

    best = max(reversed(usable), key=_rank)
    origin = best.upload.origin
    if origin.late or (due and origin.time and origin.time > due):
        remarks.insert(0, Remark(Kind.LATE, "late"))
    if len({each.digest for each in usable}) > 1:
        equally_late = sum(each.upload.origin.file_number == origin.file_number for each in usable)
        path = "/".join(best.upload.file.parts)
        text = f"{len(usable)} notebooks were handed in, and {path} was graded"
        # Under another name, a later file need not be a later version, or the same person's.
        names = {split_copy_number(each.upload.origin.original_name)[0] for each in usable}
        remarks.append(Remark(Kind.FILES, text, needs_review=equally_late > 1 or len(names) > 1))
    for each in unusable:
        is_superseded = each.upload.origin.file_number < origin.file_number
        if _may_be_notebook(each.upload.file) and not is_superseded:
            text = f"another file was left out: {each.cause}"
            remarks.append(Remark(Kind.FILES, text, needs_review=True))
    return Choice(best.plan, best.digest, remarks)


def _latest_attempt(submission: Submission) -> tuple[list[Upload], list[Remark]]:
    attempts: dict[str, list[Upload]] = {}
    for upload in submission.uploads:
        attempts.setdefault(upload.origin.attempt, []).append(upload)
    times = {label: uploads[0].origin.time for label, uploads in attempts.items()}
    order = sorted(attempts, key=lambda label: times[label] or datetime.min)
    with_notebook = [
        label for label in order if any(_may_be_notebook(each.file) for each in attempts[label])
    ]
    latest = (with_notebook or order)[-1]
    uploads = [each for each in attempts[latest] if not each.origin.is_receipt]
    if len(order) == 1:
        return uploads, []
    if None in times.values():
        text, needs_review = f"the attempts' dates cannot be read, and {latest} was taken", True
    elif latest != order[-1]:
        text, needs_review = f"the last attempt has no notebook, so {latest} was taken", True
    else:
        text, needs_review = f"the latest of {len(order)} attempts counts ({latest})", False
    return uploads, [Remark(Kind.FILES, text, needs_review)]


def _try_files(uploads: list[Upload], handout: Handout) -> Iterator[_Usable | _Unusable]:
    """Tries the notebooks, also those in a zip. Without any, every file: one may be misnamed."""
    tries_left = limits.FILES_TRIED
    candidates = [each for each in uploads if _may_be_notebook(each.file)] or uploads
    for upload in sorted(candidates, key=lambda each: each.origin.file_number)[-tries_left:]:
        try:
            files = _unzipped(upload.file)
        except Ungradable as problem:
            yield _Unusable(upload, str(problem))
            continue
        for file in files[:tries_left]:
            tries_left -= 1
            yield _try_file(Upload(upload.origin, file), handout)


def _unzipped(file: File) -> list[File]:
    if not file.name.lower().endswith(".zip"):
        return [file]
    notebooks = [each for each in files_inside(file) if ".ipynb" in each.name.lower()]
    if not notebooks:
        raise Ungradable(f"{file.name} holds no notebook")
    return notebooks


def _try_file(upload: Upload, handout: Handout) -> _Usable | _Unusable:
    name = upload.file.name
    try:
        notebook = read_notebook(upload.file.read(), name)
        return _Usable(upload, make_plan(handout, notebook, name), notebook.digest)
    except Ungradable as problem:
        return _Unusable(upload, str(problem))
    except Exception as error:  # Whatever a file holds, it must not stop the class.
        return _Unusable(upload, f"{name} cannot be read ({type(error).__name__})")


def _rank(usable: _Usable) -> tuple[int, int, int]:
    origin, file = usable.upload
    return origin.file_number, len(usable.plan.attempted), split_copy_number(file.name)[1]


def _may_be_notebook(file: File) -> bool:
    return ".ipynb" in file.name.lower() or file.name.lower().endswith(".zip")
