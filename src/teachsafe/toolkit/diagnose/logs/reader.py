"""Finds the training and validation loss in a log file."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from teachsafe.core.errors import InputError
from teachsafe.core.numbers import decimal_mark, looks_numeric, parse_number
from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.logs import names
from teachsafe.toolkit.diagnose.logs.table import Table, read_table

Columns = dict[str, Curve]  # Until a counter is chosen, their steps are rows of the file.


def read_log(
    path: str | Path,
    train: str | None = None,
    validation: str | None = None,
    step: str | None = None,
) -> Log:
    """The three names override the choice of columns."""
    try:
        return _read(Path(path), train, validation, step)
    except InputError as error:
        raise InputError(f"cannot diagnose {path}: {error}") from None


def _read(path: Path, train: str | None, validation: str | None, step: str | None) -> Log:
    asked = [name for name in (train, validation, step) if name]
    tests = [names.is_loss, names.is_gradient_norm, names.is_label, names.is_nameless]

    def wanted(name: str) -> bool:
        named = any(each.lower().endswith(name.lower()) for each in asked)
        return named or names.counter_rank(name) is not None or any(test(name) for test in tests)

    table = read_table(path, wanted)
    _split_by_label(table, step)
    train, validation, step = (_spelling(table, name) for name in (train, validation, step))
    counters = [step] if step else _counters(table)
    watched = [name for name in table.cells if names.is_loss(name) and _has_numbers(table, name)]
    if not train and not watched:
        watched, counters = _nameless(table, counters, validation)
    gradients = [name for name in table.cells if names.is_gradient_norm(name)]
    watched = list(dict.fromkeys(filter(None, [train, validation, *watched])))
    columns = _numbers(table, watched, gradients + counters)
    losses = {name: columns[name] for name in watched if len(columns[name])}

    others = {name: curve for name, curve in losses.items() if name not in (train, validation)}
    train_names = [train] if train else _choose(others, "train")
    validation_names = (
        [validation] if validation else _choose(others, "validation") or _choose(others, "test")
    )
    if not train_names and not validation_names:
        raise InputError("its loss columns hold no numbers; check that the run has logged some.")
    leading = columns[(train_names or validation_names)[0]]
    counter = next((name for name in counters if _counts(columns[name], leading)), None)
    notes = table.notes + _gone_blank(leading, table)
    if step and not counter:
        notes.append(f"{step} does not tell the rows apart, so they are read in the file's order.")
    if counter:
        columns = {name: _by_counter(curve, columns[counter]) for name, curve in columns.items()}
    first_row = 0 if counter else _last_fresh_start(leading, [columns[n] for n in counters])
    if first_row:
        notes.append(
            f"A new run starts at {table.row_word} {first_row}. Its shape is the one read."
        )
    if not counters:  # Count from 0, as diagnose() does, whatever stands above the data.
        rows = np.unique(np.concatenate([curve.steps for curve in losses.values()]))
        columns = {n: replace(c, steps=rows.searchsorted(c.steps)) for n, c in columns.items()}
    return Log(
        train=_total([columns[name] for name in train_names], first_row),
        validation=_total([columns[name] for name in validation_names], first_row),
        watched=[columns[name] for name in losses],
        gradient_norms=[columns[name] for name in gradients],
        unit=_unit(counter) if counter else table.row_word if counters else "step",
        columns={"train": train_names, "validation": validation_names, "step": counter},
        notes=notes,
    )


def _split_by_label(table: Table, step: str | None) -> None:
    """Turns a `loss` column beside a `split` column into `train/loss` and `val/loss`."""
    for label in filter(names.is_label, list(table.cells)):
        tags = dict(zip(table.rows.pop(label), table.cells.pop(label), strict=True))
        if not any(names.is_loss(tag) or names.role(tag) != "train" for tag in set(tags.values())):
            continue
        for name in list(table.cells):
            if name == step or names.counter_rank(name) is not None or names.is_label(name):
                continue
            for row, cell in zip(table.rows.pop(name), table.cells.pop(name), strict=True):
                tag = tags.get(row, "")
                new = f"{tag}/{name}" if tag and name.lower() != "value" else tag or name
                table.cells[new].append(cell)
                table.rows[new].append(row)
        table.names = list(dict.fromkeys([*table.cells, *table.names]))


def _spelling(table: Table, name: str | None) -> str | None:
    if name is None:
        return None
    for each in sorted(table.names, key=lambda each: each != name):
        if each.lower() == name.lower() and table.cells.get(each):
            return each
    raise InputError(f"it has no values in a column {name!r}; choose from {_listing(table)}.")


def _listing(table: Table) -> str:
    shown = ", ".join(repr(name[:40]) for name in table.names[:20])
    return (shown or "none") + ", ..." * (len(table.names) > 20)


def _has_numbers(table: Table, name: str) -> bool:
    return any(map(looks_numeric, table.cells[name]))


def _counters(table: Table) -> list[str]:
    ranks = {name: names.counter_rank(name) for name in table.cells if table.cells[name]}
    return [name for _, name in sorted((r, name) for name, r in ranks.items() if r is not None)]


def _nameless(
    table: Table, counters: list[str], validation: str | None
) -> tuple[list[str], list[str]]:
    """The loss columns and the counters of a file in which nothing is called a loss."""
    found = [n for n in table.cells if names.is_nameless(n) and _has_numbers(table, n)]
    found = [name for name in found if name not in [*counters, validation]]
    if len(found) > 1 and all(cell.isdecimal() for cell in table.cells[found[0]]):
        counters = counters or found[:1]
        found = found[1:]
    if [names.role(name) for name in found].count("train") != 1:
        raise InputError(
            f"no column of numbers is named like a loss (it has {_listing(table)}); "
            "choose one with --train."
        )
    return found, counters


def _numbers(table: Table, losses: list[str], others: list[str]) -> Columns:
    mark = decimal_mark(chain.from_iterable(table.cells[name] for name in losses), table.delimiter)
    if mark is None:
        raise InputError(
            "a comma as in 1,234 could mark decimals or thousands; save it with decimal points."
        )
    columns = {}
    for name in losses + others:
        rows, values = [], []
        for row, cell in zip(table.rows[name], table.cells[name], strict=True):
            try:
                # float() is quicker.
                value = float(cell) if mark == "." else parse_number(cell, mark)
            except ValueError:
                try:
                    value = parse_number(cell, mark)
                except ValueError:
                    if name not in losses:
                        continue  # A counter such as "3/10" is merely of no use.
                    raise InputError(
                        f"{table.row_word} {row} has {cell[:40]!r} in column {name!r}, which is "
                        "not a number; repair or remove it, or use the log as it was written."
                    ) from None
            if value is not None:
                rows.append(row)
                values.append(value)
        columns[name] = Curve(name, np.array(rows, float), np.array(values, float))
    return columns


def _choose(losses: Columns, role: str) -> list[str]:
    """The whole loss that was logged most often, or else its terms, to be added up."""
    found = sorted((n for n in losses if names.role(n) == role), key=lambda n: -len(losses[n]))
    called_loss = [name for name in found if names.has(name, "loss")]
    # A lone value beside long columns is a summary, as "train_loss" is in trainer_state.json.
    called_loss = [n for n in called_loss if len(losses[n]) > 1] or called_loss
    whole = [name for name in called_loss if names.is_whole(name)]
    if whole or not called_loss:
        return sorted(whole or found, key=lambda n: (-len(losses[n]), "total" not in n.lower()))[:1]
    return [name for name in called_loss if len(losses[name]) == len(losses[called_loss[0]])]


def _by_counter(curve: Curve, counter: Curve) -> Curve:
    """A row without a count takes the one above it."""
    above = (counter.steps.searchsorted(curve.steps, side="right") - 1).clip(0)
    return replace(curve, steps=counter.values[above])


def _counts(counter: Curve, loss: Curve) -> bool:
    """Whether `counter` tells the rows of `loss` apart. A resumed run may repeat some steps."""
    if not len(counter) or not np.isfinite(counter.values).all():
        return False
    steps = _by_counter(loss, counter).steps
    return (steps == steps[0]).sum() == 1 and 2 * len(np.unique(steps)) > len(steps)


def _last_fresh_start(loss: Curve, counters: list[Curve]) -> int:
    """The row at which every counter starts again and the loss is back near its first value."""
    counts = [_by_counter(loss, counter).steps for counter in counters if len(counter)]
    if not counts:
        return 0
    back = np.all([steps[1:] == steps[0] for steps in counts], axis=0)
    back &= np.any([steps[1:] < steps[:-1] for steps in counts], axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        back &= ~(abs(np.diff(loss.values)) < abs(loss.values[1:] - loss.values[0]))
    # More often than this, it is a batch number that starts again with each epoch.
    return int(loss.steps[1:][back][-1]) if 0 < back.sum() <= 10 else 0


def _total(terms: list[Curve], first_step: int) -> Curve:
    """The sum of `terms`, in order of step. Of a repeated step, the last value counts."""
    if not terms:
        return Curve("", np.empty(0), np.empty(0))
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.sum([term.values for term in terms], axis=0)
    steps, last = np.unique(terms[0].steps[::-1], return_index=True)
    keep = steps >= first_step if first_step else slice(None)
    return Curve(" + ".join(term.name for term in terms), steps[keep], values[::-1][last][keep])


def _gone_blank(loss: Curve, table: Table) -> list[str]:
    rows = max(table.rows.values(), key=len)
    before = int(np.searchsorted(rows, loss.steps[-1], side="right"))
    if before != len(loss) or len(rows) - before < 3:
        return []
    return [
        f"{loss.name} is blank in the last {len(rows) - before} rows. That was read as not logged, "
        "but pandas also writes NaN as a blank."
    ]


def _unit(counter: str) -> str:
    return next((word for word in ("epoch", "batch") if word in counter.lower()), "step")
