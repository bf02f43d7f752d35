"""Makes the students' notebooks from the solutions, through nbgrader."""

import logging
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

import nbformat
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import PyFileConfigLoader

from teachsafe.core.errors import InputError
from teachsafe.grading.notebooks.handout import read_handout
from teachsafe.grading.notebooks.points import check_points


def release(root: Path) -> list[Path]:
    """Writes exercises/ from solutions/, and returns the paths written.

    It works on a copy with its own gradebook, so a failure leaves exercises/ as it was.
    """
    sources = sorted(p for p in root.glob("solutions/*/*.ipynb") if p.stem == p.parent.name)
    if not sources or not (root / "nbgrader_config.py").is_file():
        raise InputError(
            "there is no solutions/ folder with nbgrader_config.py beside it here; "
            "run this in the root of the repository."
        )
    _put_alembic_on_path()
    with tempfile.TemporaryDirectory() as scratch:
        notebooks = {source.stem: _generate(root, source, Path(scratch)) for source in sources}
    written = []
    for name, text in notebooks.items():
        target = root / "exercises" / name / f"{name}.ipynb"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8", newline="\n")
        written.append(target)
    return written


def _put_alembic_on_path() -> None:
    """nbgrader runs `alembic` by name, which fails in an environment that is not activated."""
    scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "")
    if path.split(os.pathsep)[0] != scripts:
        os.environ["PATH"] = scripts + os.pathsep + path


def _generate(root: Path, source: Path, scratch: Path) -> str:
    name = source.stem
    (scratch / "solutions" / name).mkdir(parents=True)
    shutil.copyfile(source, scratch / "solutions" / name / source.name)
    config = PyFileConfigLoader("nbgrader_config.py", str(root)).load_config()
    config.CourseDirectory.root = str(scratch)
    config.CourseDirectory.assignment_id = name
    config.CourseDirectory.student_id = "."
    config.CourseDirectory.db_url = f"sqlite:///{scratch / 'gradebook.db'}"
    converter = GenerateAssignment(coursedir=CourseDirectory(config=config), config=config)
    converter.log = log = logging.Logger("release", logging.ERROR)
    log.addHandler(problems := _Problems())
    try:
        converter.start()
    except NbGraderException:
        raise InputError(
            f"nbgrader refused solutions/{name}/{source.name} ({problems.cause}); "
            "mend that notebook and run this again."
        ) from None
    generated = scratch / "exercises" / name / source.name
    check_points(read_handout(generated), "solutions")
    return nbformat.writes(nbformat.read(generated, 4)) + "\n"


class _Problems(logging.Handler):
    """nbgrader logs the cause of a failure, and raises an exception without it."""

    cause = "no reason given"

    def emit(self, record: logging.LogRecord) -> None:
        if "Traceback" in record.getMessage():
            self.cause = record.getMessage().strip().splitlines()[-1]
