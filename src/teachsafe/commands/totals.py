"""`teachsafe totals`: one table for the whole term, from the output folders of `grade`."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from teachsafe.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "the output folder of `teachsafe grade` for one assignment"
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help=about)
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="the CSV to write")


def run(arguments: argparse.Namespace) -> int:
    if not find_spec("nbgrader"):
        raise ModuleNotFoundError(name="nbgrader")
    from teachsafe.grading import totals  # Not at the top, so that --help needs no extra.
    from teachsafe.grading.records.store import OUTPUTS, SETTINGS, write

    out = arguments.out
    if out.is_dir():
        raise InputError(f"{out} is a folder; give --out the name of a CSV file.")
    folders = list({folder.resolve(): folder for folder in arguments.folders}.values())
    for folder in folders:
        if any(out.resolve().is_relative_to(folder.resolve() / n) for n in [*OUTPUTS, SETTINGS]):
            raise InputError(f"{out} belongs to the grading folder; give --out another name.")
    term = totals.add_up(folders)
    write(out, totals.as_csv(term))
    print(totals.summary(term), f"Totals: {out}", sep="\n")
    return 0
