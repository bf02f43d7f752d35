"""`teachsafe gradescope`: writes the autograder zip for an assignment."""

import argparse
from pathlib import Path

from teachsafe.commands.grade import add_check_arguments
from teachsafe.core.errors import InputError
from teachsafe.grading.gradescope.autograder import write_autograder
from teachsafe.grading.notebooks.handout import Role, load_handout
from teachsafe.grading.notebooks.points import check_points


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="ASSIGNMENT", help="for instance safe_ops")
    parser.add_argument(
        "--out", metavar="ZIP", type=Path, help="default: ASSIGNMENT-autograder.zip"
    )
    add_check_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    handout = load_handout(arguments.assignment)
    target = arguments.out or Path(f"{handout.assignment}-autograder.zip")
    if target.suffix.lower() != ".zip":
        raise InputError(f"{target} is not the name of a zip; give --out a name that ends in .zip.")
    check_points(handout, "exercises")
    write_autograder(target, handout, arguments.timeout, arguments.seed)
    points = sum(slot.points for slot in handout.with_role(Role.TEST))
    print(f"wrote {target}; upload it to a programming assignment of {points:g} autograder points")
    return 0
