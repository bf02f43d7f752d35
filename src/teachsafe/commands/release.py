"""`teachsafe release`: makes the students' notebooks from the solutions."""

import argparse
from pathlib import Path

from teachsafe.grading.notebooks.release import release


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it in the root of the repository."


def run(arguments: argparse.Namespace) -> int:
    for path in release(Path.cwd()):
        print(f"wrote {path.relative_to(Path.cwd())}")
    return 0
