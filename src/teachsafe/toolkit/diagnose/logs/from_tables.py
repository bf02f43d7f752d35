"""From tables to runs: the training and validation loss of each, on its steps."""

import numpy as np

from teachsafe.core.errors import InputError
from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.logs import names
from teachsafe.toolkit.diagnose.logs.columns import (
    Candidates,
    Choice,
    ChoiceNeeded,
    Columns,
    choose_losses,
    find_candidates,
    parse_columns,
    split_by_label,
)
from teachsafe.toolkit.diagnose.logs.runs import first_rows_of_runs, split_named_runs
from teachsafe.toolkit.diagnose.logs.steps import assign_steps
from teachsafe.toolkit.diagnose.logs.table import Table

FEWEST_BLANKS_NOTED = 3  # Fewer blank rows at the end may be a last validation or a summary.

Runs = list[tuple[str, Log]]  # The only run of a file may have no name.


def runs_in_tables(tables: list[Table], choice: Choice) -> Runs:
    """Returns the runs in the tables of one file. Those without a loss are left out."""
    runs: Runs = []
    errors: list[InputError] = []
    for table in tables:
        found: Runs = []
        for part in split_named_runs(table):
            try:
                found += _read_table(part, choice)
            except ChoiceNeeded as error:
                errors.append(error)
        # Another cell of a notebook may print a final loss, which is no run.
        runs += found if len(tables) == 1 else without_summaries(found, or_else=[])
    if not runs and len(tables) > 1:
        return runs_in_tables([max(tables, key=lambda table: len(table.cells))], choice)
    if not runs:
        raise errors[0]
    return runs


def _read_table(table: Table, choice: Choice) -> Runs:
    split_by_label(table, choice.step)
    choice = choice.as_spelled_in(table)
    candidates = find_candidates(table, choice)
    columns = parse_columns(table, candidates)
    train, validation = choose_losses(columns, candidates, choice)
    main_loss = columns[(train or validation)[0]]

    counters = [columns[name] for name in candidates.counters]
    starts = first_rows_of_runs(main_loss, counters, table.header_rows)
    parts = [
        {name: curve.between(start, stop) for name, curve in columns.items()}
        for start, stop in zip([0, *starts], [*starts, np.inf], strict=True)
    ]
    parts = [part for part in parts if len(part[main_loss.name])]
    logs = [_as_log(part, candidates, choice, table) for part in parts]
    logs[-1].notes.extend(_note_final_blanks(main_loss, table))
    if len(logs) == 1:
        return [(table.run, logs[0])]
    for part, log in zip(parts, logs, strict=True):
        log.notes.append(
            f"This run starts at {table.row_word} {part[main_loss.name].steps[0]:.0f}."
        )
    return [(joined(table.run, f"run {at}"), log) for at, log in enumerate(logs, start=1)]


def _as_log(columns: Columns, candidates: Candidates, choice: Choice, table: Table) -> Log:
    train, validation = choose_losses(columns, candidates, choice)
    steps = assign_steps(columns, candidates, columns[(train or validation)[0]], table.row_word)
    notes = list(table.notes)
    if choice.step and not steps.counter:
        notes.append(
            f"{choice.step} does not tell the rows apart, so they are read in the file's order."
        )
    if len(train) > 1:
        notes.append(f"{len(train)} losses were added up. If that is wrong, name the column.")
    epochs = [columns[name] for name in candidates.counters if names.unit_of(name) == "epoch"]
    if not steps.counter and epochs and (epochs[0].values[1:] < epochs[0].values[:-1]).any():
        notes.append("The epochs start again but the loss carries on, so it was read as one run.")
    return Log(
        train=steps.sum_of(train),
        validation=steps.sum_of(validation),
        watched=[steps.columns[name] for name in candidates.losses if len(columns[name])],
        gradient_norms=steps.in_order(candidates.gradient_norms),
        learning_rates=steps.in_order(candidates.learning_rates),
        unit=steps.unit,
        columns={"train": train, "validation": validation, "step": steps.counter},
        notes=notes,
        all_columns=table.names,
    )


def _note_final_blanks(loss: Curve, table: Table) -> list[str]:
    """Points out a loss that is in every row up to some point, and in none after it."""
    all_rows = max(table.rows.values(), key=len)
    rows_until_last_loss = int(np.searchsorted(all_rows, loss.steps[-1], side="right"))
    blanks = len(all_rows) - rows_until_last_loss
    if not table.may_hide_nan or rows_until_last_loss != len(loss) or blanks < FEWEST_BLANKS_NOTED:
        return []
    return [
        f"{loss.name} is blank in the last {blanks} rows. That was read as not logged, "
        "but pandas also writes NaN as a blank."
    ]


def without_summaries(runs: Runs, or_else: Runs) -> Runs:
    """Leaves out what has a single loss, unless that is NaN."""
    kept = [
        (name, log)
        for name, log in runs
        if max(len(log.train), len(log.validation)) > 1 or len(log.train.finite()) < len(log.train)
    ]
    return kept or or_else


def joined(*parts: str) -> str:
    """Returns the name of a run within a run, such as "cell 3, run 2"."""
    return ", ".join(filter(None, parts))
