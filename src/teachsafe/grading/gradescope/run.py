"""What `run_autograder` runs: grades one submission and writes Gradescope's results.json."""

import json
import os
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from teachsafe.checks import report
from teachsafe.core.links import BOOK_URL_VARIABLE
from teachsafe.grading.intake.collect import Submission, Upload
from teachsafe.grading.intake.files import list_files
from teachsafe.grading.intake.lms_names import Origin
from teachsafe.grading.marking.exam import Exam
from teachsafe.grading.notebooks.handout import Handout, Role, load_handout
from teachsafe.grading.pipeline import Marked, mark_submissions, start_sandbox
from teachsafe.grading.records.store import write
from teachsafe.grading.remarks import most_urgent_first
from teachsafe.grading.sandbox.launcher import NoIsolation

MOST_NOTES = 20
# Gradescope has no status like `review`, so the student is the one who can ask for it.
NEEDS_REVIEW = "This score needs a look by a person. Ask your instructor if it seems too low."


def main(root: Path) -> None:
    """Grades root/submission into root/results. Only the instructor sees what is printed."""
    settings = json.loads((root / "source" / "settings.json").read_text(encoding="utf-8"))
    os.environ[BOOK_URL_VARIABLE] = settings["book_url"]
    handout = load_handout(settings["assignment"])
    # A new seed each time, or a student could collect the inputs from the feedback.
    seed = secrets.randbelow(2**31) if settings["seed"] is None else settings["seed"]
    print(f"Seed: {seed}")
    try:
        marked = _mark(root, handout, seed, settings["timeout"], isolated=True)
    except NoIsolation as problem:
        # The container holds this student's work only.
        print(f"Only Gradescope's container isolates this run: {problem.causes}.")
        marked = _mark(root, handout, seed, settings["timeout"], isolated=False)
    results = {**_results(marked, handout), "output_format": "text"}
    # Whole or not at all: until now the file holds run_autograder's notice of failure.
    write(root / "results" / "results.json", json.dumps(results, indent=1))


def _mark(root: Path, handout: Handout, seed: int, timeout: float, isolated: bool) -> Marked:
    with ExitStack() as stack:
        files = list_files(root / "submission", root / "results", stack)
        submission = Submission("", [Upload(Origin(), file) for file in files])
        exam = Exam(start_sandbox(handout, isolated, stack), seed, timeout)
        (marked,) = mark_submissions([submission], handout, exam)
    return marked


def _results(marked: Marked, handout: Handout) -> dict[str, Any]:
    if not marked.marks:
        # Gradescope demands a score. The student sees this at once, and can hand in again.
        cause = marked.choice.remarks[0].text
        return {"score": 0, "output": f"Not graded: {cause}. Hand in the .ipynb file."}
    remarks = most_urgent_first(marked.choice.remarks + marked.marks.remarks)
    notes = [remark.text for remark in remarks[:MOST_NOTES]]
    if any(remark.needs_review for remark in remarks):
        notes.insert(0, NEEDS_REVIEW)
    for slot in handout.with_role(Role.WRITTEN):
        notes.append(f"the written answer {slot.name} is graded by hand")
    tests = [
        {
            "name": result.question.id,
            "score": result.points,
            "max_score": result.question.max_points,
            "output": report.as_text(result),
            "output_format": "text",
            "visibility": "visible",
        }
        for result in marked.marks.results
    ]
    score = sum(result.points for result in marked.marks.results)
    return {"score": score, "output": "\n".join(notes), "tests": tests}


if __name__ == "__main__":
    main(Path(sys.argv[1]))
