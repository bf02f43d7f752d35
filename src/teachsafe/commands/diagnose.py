"""`teachsafe diagnose` reads a training log and says what its shape suggests."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.toolkit.diagnose import as_text, diagnose_log, paragraphs, read_log
from teachsafe.toolkit.diagnose.logs import MAX_MEGABYTES

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments of the command."""
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help=f"CSV, JSON or JSON Lines, to {MAX_MEGABYTES} MB")
    add("--json", action="store_true", help="print the result as JSON")
    add("--plot", type=Path, metavar="FILE", help="also draw the curves: .png, .svg or .pdf")
    add("--train", metavar="COLUMN", help="the column of the training loss")
    add("--validation", metavar="COLUMN", help="the column of the validation loss")
    add("--step", metavar="COLUMN", help="the column that counts steps or epochs")
    parser.epilog = "It exits 0 whatever the shape, and 2 if the log cannot be read."


def run(arguments: argparse.Namespace) -> int:
    """Prints the diagnosis of a log, and returns the exit status."""
    plot = arguments.plot
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"cannot draw to {plot}; end its name in .png, .svg or .pdf.")
    if plot and plot.exists() and plot.samefile(arguments.log):
        raise InputError(f"the plot would replace the log {plot}; give it another name.")
    log = read_log(arguments.log, arguments.train, arguments.validation, arguments.step)
    diagnosis = diagnose_log(log)
    if plot:
        from teachsafe.lab.log_plot import save_plot  # Matplotlib is slow to import.

        save_plot(log, diagnosis.shape, plot)
    if arguments.json:
        print(json.dumps({**asdict(diagnosis), "columns": log.columns}, indent=2))
    else:
        print(as_text(paragraphs(diagnosis, log)))
    return 0
