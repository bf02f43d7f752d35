"""The way from what was handed in to grades, from top to bottom.

`grade_class` is the whole of `teachsafe grade`. Gradescope uses its middle: `start_sandbox` and
`mark_submissions`.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from tqdm import tqdm

from teachsafe.checks import devices
from teachsafe.core.errors import InputError
from teachsafe.grading.intake.choose import Choice, choose
from teachsafe.grading.intake.collect import Submission, collect
from teachsafe.grading.marking.exam import Exam
from teachsafe.grading.marking.judging import Marks, judge
from teachsafe.grading.marking.observing import Observations, observe
from teachsafe.grading.notebooks.handout import Handout, load_handout
from teachsafe.grading.quick_imports import quick_imports
from teachsafe.grading.records import course_folder, gradebook
from teachsafe.grading.records.fingerprints import Fingerprints
from teachsafe.grading.records.store import Store, write
from teachsafe.grading.remarks import Kind, Remark
from teachsafe.grading.reports import pages
from teachsafe.grading.reports.grades_csv import grades_csv
from teachsafe.grading.reports.rows import Row, make_row
from teachsafe.grading.sandbox.launcher import Sandbox
from teachsafe.grading.sheets.filling import fill
from teachsafe.grading.sheets.reading import read_sheet
from teachsafe.grading.sheets.sheet import Sheet

NOTEBOOKS_PER_JOB = 2  # In memory at a time, so that it does not grow with the class.
KEPT = Remark(Kind.HISTORY, "kept from an earlier run, and not in this one's input")


@dataclass(frozen=True)
class Options:
    """The arguments of `teachsafe grade`. docs/grading.md explains them."""

    assignment: str
    paths: Sequence[Path]
    out: Path
    jobs: int
    timeout: float
    seed: int | None
    due: datetime | None
    sheet: Path | None
    column: str | None
    isolated: bool
    require_gpu: bool


@dataclass(frozen=True)
class Marked:
    """A submission at the end of `mark_submissions`."""

    submission: Submission
    choice: Choice
    marks: Marks | None = None  # None: it is ungradable, or did not need to run.


def grade_class(options: Options) -> list[str]:
    """Grades a class into its output folder, and returns the lines to tell the instructor."""
    with ExitStack() as stack:
        # 1. Read what was given. A wrong call is refused before anything slow starts.
        handout = load_handout(options.assignment)
        sheet = None
        if options.sheet:
            sheet = read_sheet(options.sheet, options.assignment, options.column)
        submissions = collect(options.paths, options.out, stack)

        # 2. Start the sandbox, and prepare the output folder while its server imports torch.
        sandbox = start_sandbox(handout, options.isolated, stack)
        if options.require_gpu and not sandbox.gpus:
            raise InputError("PyTorch finds no GPU here; grade on one, or leave out --require-gpu.")
        store = Store(options.out, options.assignment, options.seed, stack)
        course_folder.write_course(store.root, handout)
        gradebook.create_gradebook(store.root, handout)

        # 3. Mark each notebook that is new or changed, and record it at once.
        exam = Exam(sandbox, store.seed, options.timeout)
        notebooks_run = _mark_and_record(submissions, handout, exam, store, options)

        # 4. Add what was entered by hand, and report on everybody who has a record.
        rows = _rows_with_hand_grades(handout, exam, store)
        present = {submission.student for submission in submissions}
        about_class = _write_reports(rows, present, sheet, exam, store.root)
    plural = "" if notebooks_run == 1 else "s"
    return [f"Ran {notebooks_run} new or changed notebook{plural}.", *about_class]


def start_sandbox(handout: Handout, isolated: bool, stack: ExitStack) -> Sandbox:
    """Starts a sandbox with every GPU present. It ends when `stack` closes."""
    sandbox = Sandbox(handout.assignment, handout.course_modules, isolated)
    stack.callback(sandbox.close)
    with quick_imports():  # This imports torch, at the same time as the sandbox's server does.
        sandbox.gpus = tuple(devices.gpus_present())
    return sandbox


def mark_submissions(
    submissions: Iterable[Submission],
    handout: Handout,
    exam: Exam,
    jobs: int = 1,
    due: datetime | None = None,
    needs_run: Callable[[Submission, Choice], bool] = lambda submission, choice: True,
) -> Generator[Marked, None, None]:
    """Chooses each student's notebook, runs it and judges it. Yields them as they finish."""
    exam.sandbox.probe()
    running: dict[Future[Observations], Marked] = {}

    def finish_until(left: int) -> Generator[Marked, None, None]:
        while len(running) > left:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                marked = running.pop(future)
                assert marked.choice.plan
                yield replace(marked, marks=judge(exam, marked.choice.plan, future.result()))

    pool = ThreadPoolExecutor(jobs)  # Its threads only wait for the students' processes.
    try:
        for submission in submissions:
            choice = choose(submission, handout, due)
            if choice.plan and needs_run(submission, choice):
                running[pool.submit(observe, exam, choice.plan)] = Marked(submission, choice)
            else:
                yield Marked(submission, choice)
            yield from finish_until(NOTEBOOKS_PER_JOB * jobs - 1)
        yield from finish_until(0)
    finally:
        exam.sandbox.closing.set()
        pool.shutdown(cancel_futures=True)


def _mark_and_record(
    submissions: Sequence[Submission], handout: Handout, exam: Exam, store: Store, options: Options
) -> int:
    """Returns how many notebooks had to run."""
    fingerprints = Fingerprints(exam, handout)

    def needs_run(submission: Submission, choice: Choice) -> bool:
        return store.record_of(submission.student).fingerprint != fingerprints.of(choice.digest)

    notebooks_run = 0
    marking = mark_submissions(submissions, handout, exam, options.jobs, options.due, needs_run)
    with closing(marking):
        for marked in tqdm(marking, total=len(submissions), unit=" students", disable=None):
            choice, marks = marked.choice, marked.marks
            record = store.record_of(marked.submission.student)
            record.set_files(marked.submission.name, choice)
            if choice.plan and marks:
                course_folder.write_notebooks(
                    store.root, record.gradebook_id, handout, choice.plan, marks.results
                )
                record.set_marks(choice, marks, fingerprints.of(choice.digest))
                notebooks_run += 1
            store.save(record)
    return notebooks_run


def _rows_with_hand_grades(handout: Handout, exam: Exam, store: Store) -> list[Row]:
    records = [store.records[student] for student in sorted(store.records)]
    by_hand = gradebook.update_gradebook(store.root, handout, records)
    for record in records:
        if record.resubmitted:  # The gradebook knows of it now.
            record.resubmitted = False
            store.save(record)
    return [make_row(each, by_hand[each.student], handout, exam.questions) for each in records]


def _write_reports(
    rows: list[Row], present: set[str], sheet: Sheet | None, exam: Exam, out: Path
) -> list[str]:
    """Returns the summary, and what else the instructor should know about the run."""
    assignment, questions = exam.sandbox.assignment, exam.questions
    for row in rows:
        write(out / "feedback" / f"{row.record.file}.html", pages.feedback_page(assignment, row))
        if row.record.student not in present:  # This is for the instructor only.
            row.remarks.insert(0, KEPT)
    write(out / "grades.csv", grades_csv(rows, questions))

    about_run = [] if exam.sandbox.landlock else ["The students' code ran without isolation."]
    if sheet:
        text, about_sheet = fill(sheet, rows, sum(question.max_points for question in questions))
        write(out / "lms-import.csv", text)
        about_run += about_sheet
    elif (out / "lms-import.csv").exists():
        about_run.append("lms-import.csv is from an earlier run; give --sheet again to renew it.")
    write(out / "report.html", pages.class_report(assignment, rows, questions, about_run))
    return [pages.summary(rows, questions), *about_run]
