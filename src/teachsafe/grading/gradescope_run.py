"""What `run_autograder` runs: grades one submission and writes Gradescope's results.json."""

import contextlib
import json
import os
import secrets
import sys
from pathlib import Path
from typing import Any

from teachsafe.checks import report
from teachsafe.checks.devices import gpus_present
from teachsafe.core.links import BOOK_URL_VARIABLE
from teachsafe.grading.choose import choose
from teachsafe.grading.collect import Submission
from teachsafe.grading.files import list_files
from teachsafe.grading.lms_names import Origin
from teachsafe.grading.marking import Marker
from teachsafe.grading.sandbox import NoIsolation, Sandbox
from teachsafe.grading.template import Template, load_template


def grade(root: Path, stack: contextlib.ExitStack) -> dict[str, Any]:
    settings = json.loads((root / "source" / "settings.json").read_text(encoding="utf-8"))
    os.environ[BOOK_URL_VARIABLE] = settings["book_url"]
    template = load_template(settings["assignment"])
    files = list_files(root / "submission", root / "results", stack)
    choice = choose(Submission("", [(Origin("", ""), file) for file in files]), template)
    if not choice.plan:
        # Gradescope demands a score. The student sees this at once, and can hand in again.
        return {"score": 0, "output": f"Not graded: {choice.doubts[0]}. Hand in the .ipynb file."}
    # A new seed each time, or a student could collect the inputs from the feedback.
    seed = secrets.randbelow(2**31) if settings["seed"] is None else settings["seed"]
    print(f"Seed: {seed}")
    marker = Marker(_sandbox(template, stack), seed, settings["timeout"])
    marks = marker.judge(choice.plan, marker.observe(choice.plan))
    notes = [*choice.doubts, *marks.doubts, *choice.notes, *marks.notes][:20]
    notes += [f"the written answer {name} is graded by hand" for name in template.names("written")]
    tests = [
        {
            "name": result.question.id,
            "score": result.points,
            "max_score": result.question.max_points,
            "output": report.as_text(result),
            "output_format": "text",
            "visibility": "visible",
        }
        for result in marks.results
    ]
    return {
        "score": sum(test["score"] for test in tests),
        "output": "\n".join(notes),
        "tests": tests,
    }


def _sandbox(template: Template, stack: contextlib.ExitStack, isolated: bool = True) -> Sandbox:
    try:
        sandbox = Sandbox(template.assignment, template.course_modules, isolated)
        stack.callback(sandbox.close)
        sandbox.gpus = tuple(gpus_present())
        sandbox.probe()
    except NoIsolation as problem:
        if not isolated:
            raise
        # The container holds this student's work only. The instructor sees what is printed.
        print(f"Only Gradescope's container isolates this run: {problem.causes}.")
        return _sandbox(template, stack, isolated=False)
    return sandbox


def main(root: Path) -> None:
    with contextlib.ExitStack() as stack:
        results = {**grade(root, stack), "output_format": "text"}
    (root / "results").mkdir(exist_ok=True)
    (root / "results" / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
