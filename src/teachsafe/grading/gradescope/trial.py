"""The last step of `setup.sh`: grades the blank notebook in the way that Gradescope will."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from teachsafe.grading.notebooks.handout import Handout, load_handout

COURSE_CELL = "a cell of the course's"  # How a note begins if a read-only cell failed.


def main(source: Path) -> None:
    """Exits with a message unless the autograder that is unpacked in `source` can grade."""
    settings = json.loads((source / "settings.json").read_text(encoding="utf-8"))
    handout = load_handout(settings["assignment"])
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "source").symlink_to(source)
        (root / "submission").mkdir()
        shutil.copy(handout.path, root / "submission")
        shutil.copy(source / "run_autograder", root)
        subprocess.run(["bash", "run_autograder"], cwd=root, check=True)
        results = json.loads((root / "results" / "results.json").read_text(encoding="utf-8"))
    if problem := problem_with(results, handout):
        sys.exit(f"The blank notebook was not graded as it should be: {problem}.")
    print(f"The blank notebook of {handout.assignment} was graded. The autograder is ready.")


def problem_with(results: dict[str, Any], handout: Handout) -> str:
    """Says what is wrong with these results of the blank notebook, or nothing."""
    # The score alone proves nothing: a run that failed gives 0 too.
    if sorted(test["name"] for test in results.get("tests", [])) != sorted(handout.question_ids):
        return "its questions were not checked"
    if results["score"] != 0:
        return f"it scored {results['score']:g}"
    return next((note for note in results["output"].splitlines() if COURSE_CELL in note), "")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
