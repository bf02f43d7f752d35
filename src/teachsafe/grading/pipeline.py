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

from teachsafe.checks import devices, engine
from teachsafe.core.errors import InputError
from teachsafe.grading import limits
from teachsafe.grading.intake.choose import Choice, choose
from teachsafe.grading.intake.collect import Submission, collect
from teachsafe.grading.intake.lms_names import Source
from teachsafe.grading.intake.sources import Clues
from teachsafe.grading.marking.exam import Exam
from teachsafe.grading.marking.judging import Marks, judge_notebook
from teachsafe.grading.marking.observing import Observations, observe_notebook
from teachsafe.grading.notebooks.handout import Handout, load_handout
from teachsafe.grading.notebooks.points import check_points
from teachsafe.grading.quick_imports import quick_imports
from teachsafe.grading.records import course_folder, gradebook
from teachsafe.grading.records.fingerprints import Fingerprints
from teachsafe.grading.records.store import Store, write
from teachsafe.grading.remarks import Kind, Remark
from teachsafe.grading.reports.class_report import class_report, summary
from teachsafe.grading.reports.feedback import feedback_page, feedback_zip
from teachsafe.grading.reports.grades_csv import grades_csv
from teachsafe.grading.reports.rows import Row, make_row
from teachsafe.grading.sandbox.launcher import Sandbox
from teachsafe.grading.sheets.filling import fill
from teachsafe.grading.sheets.matching import Match, match_records, people_in
from teachsafe.grading.sheets.reading import read_sheet
from teachsafe.grading.sheets.sheet import Sheet

NOTEBOOKS_PER_JOB = 2  # In memory at a time, so that it does not grow with the class.
KEPT = Remark(Kind.HISTORY, "kept from an earlier run, and not in this one's input")


@dataclass(frozen=True)
class Options:
    """The arguments of `teachsafe grade`. docs/grading.md explains them."""

    assignment: str
    paths: Sequence[Path]
    source: Source | None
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
        # Read what was given. A wrong call is refused before anything slow starts.
        handout = load_handout(options.assignment)
        sheet = None
        if options.sheet:
            sheet = read_sheet(options.sheet, options.assignment, options.column)
        clues = Clues(options.assignment, options.source, set(sheet.ids.values()) if sheet else ())
        submissions = collect(options.paths, clues, options.out, stack)

        # Start the sandbox, and prepare the output folder while its server imports torch.
        sandbox = start_sandbox(handout, options.isolated, stack)
        if options.require_gpu and not devices.gpus_present():
            raise InputError("PyTorch finds no GPU here; grade on one, or leave out --require-gpu.")
        check_points(handout, "exercises")
        store = Store(options.out, options.assignment, options.seed, stack)
        course_folder.write_course(store.root, handout)
        gradebook.create_gradebook(store.root, handout)

        # Mark each notebook that is new or changed, and record it at once.
        exam = Exam(sandbox, store.seed, options.timeout)
        notebooks_run = _mark_and_record(submissions, handout, exam, store, options)

        # Add what was entered by hand, and report on everybody who has a record.
        rows = _exchange_with_gradebook(handout, exam, store)
        present = {submission.student for submission in submissions}
        about_class = _write_reports(rows, present, sheet, handout, exam, store)
    plural = "" if notebooks_run == 1 else "s"
    return [f"Ran {notebooks_run} new or changed notebook{plural}.", *about_class]


def start_sandbox(handout: Handout, isolated: bool, stack: ExitStack) -> Sandbox:
    """Starts a sandbox that ends when `stack` closes. It has a GPU only if the cases use one."""
    sandbox = Sandbox(handout.assignment, handout.course_modules, isolated)
    stack.callback(sandbox.close)
    with quick_imports():  # This imports torch, at the same time as the sandbox's server does.
        if engine.uses_gpu(handout.assignment):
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
    """Chooses each student's notebook, runs it and judges it. Yields them as they finish.

    The exam's sandbox can run nothing more afterwards.
    """
    exam.sandbox.probe()
    if exam.sandbox.gpus:
        jobs = min(jobs, limits.NOTEBOOKS_PER_GPU)
    running: dict[Future[Observations], Marked] = {}

    def finish_until(left: int) -> Generator[Marked, None, None]:
        while len(running) > left:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                marked = running.pop(future)
                assert marked.choice.plan
                marks = judge_notebook(exam, marked.choice.plan, future.result())
                yield replace(marked, marks=marks)

    pool = ThreadPoolExecutor(jobs)  # Its threads only wait for the students' processes.
    try:
        for submission in submissions:
            choice = choose(submission, handout, due)
            if choice.plan and needs_run(submission, choice):
                future = pool.submit(observe_notebook, exam, choice.plan)
                running[future] = Marked(submission, choice)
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
            record.set_files(marked.submission, choice)
            if choice.plan and marks:
                course_folder.write_notebooks(
                    store.root, record.gradebook_id, handout, choice.plan, marks.results
                )
                record.set_marks(choice, marks, fingerprints.of(choice.digest))
                notebooks_run += 1
            store.save(record)
    return notebooks_run


def _exchange_with_gradebook(handout: Handout, exam: Exam, store: Store) -> list[Row]:
    """Enters the scores in the gradebook, and returns rows with what was entered there by hand."""
    records = [store.records[student] for student in sorted(store.records)]
    by_hand = gradebook.update_gradebook(store.root, handout, records)
    for record in records:
        if record.resubmitted:  # The gradebook knows of it now.
            record.resubmitted = False
            store.save(record)
    return [make_row(each, by_hand[each.student], handout, exam.questions) for each in records]


def _write_reports(
    rows: list[Row],
    present: set[str],
    sheet: Sheet | None,
    handout: Handout,
    exam: Exam,
    store: Store,
) -> list[str]:
    """Returns the summary, what else there is to know about the run, and where the files are."""
    out, questions = store.root, exam.questions
    about_run = [] if exam.sandbox.landlock else ["The students' code ran without isolation."]
    files = [
        f"Grades: {out / 'grades.csv'}",
        f"Class report: {out / 'report.html'} (open it in a web browser, not in JupyterLab)",
    ]

    # For the students.
    for row in rows:
        write(out / "feedback" / f"{row.record.file}.html", feedback_page(handout, row))
    if returnable := [row for row in rows if row.record.feedback_name]:
        write(out / "feedback.zip", feedback_zip(handout, returnable))
        files.append(f"Feedback to upload: {out / 'feedback.zip'}")
        if others := [row.label for row in rows if not row.record.feedback_name]:
            about_run.append(f"Not in feedback.zip, so hand back their pages: {'; '.join(others)}.")

    # For the LMS.
    if sheet:
        matches = _match_to_sheet(rows, sheet, store)
        max_score = sum(question.max_points for question in questions)
        filled = fill(sheet, rows, matches, max_score, handout.written_points)
        write(out / "lms-import.csv", filled.text)
        about_run += filled.sentences
        to_import = f"To import: {out / 'lms-import.csv'}"
        files.append(to_import if filled.students else "There is nothing to import.")
    elif (out / "lms-import.csv").exists():
        about_run.append("lms-import.csv is from an earlier run; give --sheet again to renew it.")

    # For the instructor.
    for row in rows:
        if row.record.student not in present:
            row.remarks.insert(0, KEPT)
    write(out / "grades.csv", grades_csv(rows, questions))
    write(out / "report.html", class_report(handout.assignment, rows, questions, about_run))
    return [summary(rows, questions), *about_run, *files]


def _match_to_sheet(rows: list[Row], sheet: Sheet, store: Store) -> dict[str, Match]:
    """Marks a doubtful match for review, and records who is who for `teachsafe totals`."""
    matches = match_records(sheet, [row.record for row in rows])
    for row in rows:
        match = matches[row.record.student]
        if match.doubt:
            row.remarks.append(Remark(Kind.IDENTITY, match.doubt, needs_review=True))
        if match.lines:
            row.record.people = people_in(sheet, match.lines)
            store.save(row.record)
    return matches
