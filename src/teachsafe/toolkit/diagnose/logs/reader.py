"""Finds the training and validation loss in a log file."""

from pathlib import Path

import numpy as np

from teachsafe.core.errors import InputError
from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.logs.columns import (
    Choice,
    choose_losses,
    find_candidates,
    parse_columns,
    split_by_label,
)
from teachsafe.toolkit.diagnose.logs.files import read_table
from teachsafe.toolkit.diagnose.logs.steps import assign_steps
from teachsafe.toolkit.diagnose.logs.table import Table

FEWEST_BLANKS_NOTED = 3  # Fewer blank rows at the end may be a last validation or a summary.


def read_log(
    path: str | Path,
    train: str | None = None,
    validation: str | None = None,
    step: str | None = None,
) -> Log:
    """Reads a log file, or raises InputError. The three names override the choice of columns."""
    try:
        return _read(Path(path), Choice(train, validation, step))
    except InputError as error:
        raise InputError(f"cannot diagnose {path}: {error}") from None


def _read(path: Path, choice: Choice) -> Log:
    table = read_table(path, choice.may_need)
    split_by_label(table, choice.step)
    choice = choice.as_spelled_in(table)

    candidates = find_candidates(table, choice)
    columns = parse_columns(table, candidates)
    losses = {name: columns[name] for name in candidates.losses if len(columns[name])}
    train, validation = choose_losses(losses, choice)
    main_loss = columns[(train or validation)[0]]
    steps = assign_steps(columns, candidates, main_loss, table.row_word)

    notes = table.notes + _note_final_blanks(main_loss, table)
    if choice.step and not steps.counter:
        notes.append(
            f"{choice.step} does not tell the rows apart, so they are read in the file's order."
        )
    if steps.first_row:
        notes.append(
            f"A new run starts at {table.row_word} {steps.first_row}. Its shape is the one read."
        )
    return Log(
        train=steps.sum_of(train),
        validation=steps.sum_of(validation),
        watched=[steps.columns[name] for name in losses],
        gradient_norms=[steps.columns[name] for name in candidates.gradient_norms],
        unit=steps.unit,
        columns={"train": train, "validation": validation, "step": steps.counter},
        notes=notes,
    )


def _note_final_blanks(loss: Curve, table: Table) -> list[str]:
    """Points out a loss that is in every row up to some point, and in none after it."""
    all_rows = max(table.rows.values(), key=len)
    rows_until_last_loss = int(np.searchsorted(all_rows, loss.steps[-1], side="right"))
    blanks = len(all_rows) - rows_until_last_loss
    if rows_until_last_loss != len(loss) or blanks < FEWEST_BLANKS_NOTED:
        return []
    return [
        f"{loss.name} is blank in the last {blanks} rows. That was read as not logged, "
        "but pandas also writes NaN as a blank."
    ]
