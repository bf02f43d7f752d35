"""`teachsafe grade`: checks the call, and hands it to the grading pipeline."""

import argparse
import math
import os
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.grading.intake.lms_names import Source

DEFAULT_TIMEOUT = 30.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("assignment", metavar="ASSIGNMENT", help="for instance safe_ops")
    add("paths", metavar="PATH", nargs="+", type=Path, help="a notebook, a folder or an LMS zip")
    add("--out", metavar="DIR", type=Path, required=True, help="give it again to resume or regrade")
    sources = [source.value for source in Source]
    add("--source", choices=sources, help="what named the files (default: tell from the names)")
    add("--jobs", metavar="N", type=int, help="notebooks run at once (default: one per core)")
    add_check_arguments(parser)
    add("--require-gpu", action="store_true", help="refuse to grade without a real GPU")
    add("--due", metavar="TIME", type=moment, help="mark later Blackboard or Brightspace work late")
    add("--sheet", metavar="CSV", type=Path, help="a Canvas gradebook or Moodle worksheet to fill")
    add("--column", metavar="TITLE", help="the sheet's column for the scores, if it is not clear")
    add("--no-isolation", action="store_true", help="run students' code with your own rights")


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options that `grade` and `gradescope` share."""
    about = "seconds for one cell or one question (default: %(default)g)"
    parser.add_argument("--timeout", metavar="S", type=seconds, default=DEFAULT_TIMEOUT, help=about)
    parser.add_argument("--seed", metavar="N", type=seed, help="of the inputs (default: random)")


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("it must be a number above 0")
    return float(text)


def moment(text: str) -> datetime:
    try:
        return datetime.strptime(text.replace("T", " "), "%Y-%m-%d %H:%M").replace(second=59)
    except ValueError:
        raise argparse.ArgumentTypeError("write it as '2027-03-01 23:59'") from None


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"it must be from 0 to {2**32 - 1}")
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    if not find_spec("nbgrader"):
        raise ModuleNotFoundError(name="nbgrader")
    from teachsafe.grading import pipeline  # Not at the top, so that --help needs no extra.

    _refuse_wrong_call(arguments)
    options = pipeline.Options(
        assignment=arguments.assignment,
        paths=arguments.paths,
        source=arguments.source and Source(arguments.source),
        out=arguments.out,
        jobs=arguments.jobs or _cores(),
        timeout=arguments.timeout,
        seed=arguments.seed,
        due=arguments.due,
        sheet=arguments.sheet,
        column=arguments.column,
        isolated=not arguments.no_isolation,
        require_gpu=arguments.require_gpu,
    )
    print(*pipeline.grade_class(options), sep="\n")
    return 0


def _refuse_wrong_call(arguments: argparse.Namespace) -> None:
    from teachsafe.grading.records.store import OUTPUTS
    from teachsafe.grading.sandbox.isolation import readable_paths

    if arguments.jobs is not None and arguments.jobs < 1:
        raise InputError("--jobs must be at least 1; leave it out to use every core.")
    if arguments.column and not arguments.sheet:
        raise InputError("--column names a column of a sheet; give --sheet too.")
    out = arguments.out.resolve()
    given = [*arguments.paths, *filter(None, [arguments.sheet])]
    for path in given:
        if path.resolve() == out or any(path.resolve().is_relative_to(out / n) for n in OUTPUTS):
            raise InputError(f"the output would overwrite {path}; give --out another folder.")
    libraries = [] if arguments.no_isolation else [path.resolve() for path in readable_paths()]
    for path in [*given, out]:
        if any(path.resolve().is_relative_to(library) for library in libraries):
            raise InputError(
                f"{path} is among the libraries, which students' code can read; move it."
            )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
