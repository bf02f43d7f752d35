"""The `teachsafe` command. Each subcommand is a module in `teachsafe.commands`."""

import argparse
import errno
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

from teachsafe import __version__
from teachsafe.core.errors import InputError

COMMANDS = {
    "diagnose": "read a training log and say what its shape suggests",
    "scan": "find NaN and Inf in checkpoints",
    "grade": "grade notebooks, folders of them, or an LMS download",
    "totals": "add up the grades of several assignments",
    "gradescope": "write a Gradescope autograder for an assignment",
    "release": "regenerate exercises/ from solutions/",
}
GRADING_EXTRA = {"nbgrader", "nbformat", "nbconvert", "sqlalchemy", "tqdm", "psutil", "filelock"}


class Parser(argparse.ArgumentParser):
    """Reports a wrong call in one sentence, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`.")


def run(argv: list[str]) -> int:
    """Runs a subcommand, whose module has `add_arguments(parser)` and `run(arguments)`."""
    parser = Parser(prog="teachsafe", description="Tools from When Training Goes Wrong.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported: the others may need torch or nbgrader.
        if argv[:1] == [name]:
            module = import_module(f"teachsafe.commands.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    return arguments.run(arguments)


def main(argv: list[str] | None = None) -> int:
    """Runs the command, and returns its exit status. What a user can mend is one sentence."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Not every console is UTF-8.
    try:
        status = run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader left early, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except InputError as error:
        problem = str(error)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            problem = "the disk is full; free some space and run the command again."
        elif error.filename is not None:
            cause = f"{error.filename} ({error.strerror})"
            problem = f"cannot use {cause}; check the path and its rights."
        else:
            raise
    except ModuleNotFoundError as error:
        if error.name not in GRADING_EXTRA:
            raise
        problem = (
            f"this command needs {error.name}; install teachsafe with its grading extra "
            '(in a clone: pip install ".[grading]").'
        )
    except KeyboardInterrupt:
        return 130
    print(f"teachsafe: {problem}", file=sys.stderr)
    return 2
