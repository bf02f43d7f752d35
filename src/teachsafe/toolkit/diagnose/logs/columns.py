"""Decides which columns of a table are the losses, and turns their cells into numbers."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain

import numpy as np

from teachsafe.core.errors import InputError
from teachsafe.core.numbers import decimal_mark, looks_numeric, parse_number
from teachsafe.toolkit.diagnose.curves import Curve
from teachsafe.toolkit.diagnose.logs import names
from teachsafe.toolkit.diagnose.logs.table import Table

Columns = dict[str, Curve]  # Until steps.py has chosen a counter, their steps are rows of the file.

# So that a message about a strange file stays short.
MOST_NAMES_SHOWN = 20
MOST_CHARACTERS_SHOWN = 40

NOT_COMPUTED = "#na#"  # fastai's word for a value that it did not compute.


class ChoiceNeeded(InputError):
    """The user has to name a column or a run. A notebook words the remedy in its own terms."""

    def __init__(self, problem: str, option: str, offered: Sequence[str] = ()) -> None:
        super().__init__(problem, option)
        self.problem, self.option = problem, option
        self.offered = list(offered)  # The names to choose from, for a menu.

    def __str__(self) -> str:
        return f"{self.problem}; choose one with --{self.option}."


def with_context(context: str, error: InputError) -> InputError:
    """Returns the same kind of error, with `context` before its message."""
    if isinstance(error, ChoiceNeeded):
        return ChoiceNeeded(context + error.problem, error.option, error.offered)
    return InputError(f"{context}{error}")


@dataclass(frozen=True)
class Choice:
    """The columns that the user named, if any."""

    train: str | None
    validation: str | None
    step: str | None

    def is_a_loss(self, name: str) -> bool:
        """Whether the user named this column as a loss."""
        return any(each.lower() == name.lower() for each in (self.train, self.validation) if each)

    def may_hold_loss(self, name: str) -> bool:
        """Whether a column could be a loss. A label may yet make "val/loss" out of "loss"."""
        metric = name.rpartition(names.RUN_SEPARATOR)[2]
        chosen = [each.lower() for each in (self.train, self.validation) if each]
        return (
            any(each.endswith(metric.lower()) for each in chosen if metric)
            or names.is_loss(name)
            or names.is_loss(metric)
            or names.is_label(name)
            or names.is_nameless(name)
        )

    def may_need(self, name: str) -> bool:
        """Whether a column could be of use."""
        metric = name.rpartition(names.RUN_SEPARATOR)[2]
        return (
            self.may_hold_loss(name)
            or (self.step is not None and self.step.lower() in (name.lower(), metric.lower()))
            or names.is_counter(metric)
            or names.is_gradient_norm(metric)
            or names.is_learning_rate(metric)
            or names.is_run_column(name)
        )

    def as_spelled_in(self, table: Table) -> "Choice":
        """Returns the same choice in the table's upper and lower case, or raises InputError."""
        return Choice(**{key: _spelling(table, name, key) for key, name in asdict(self).items()})


@dataclass(frozen=True)
class Candidates:
    """The names of the columns that are worth parsing."""

    losses: list[str]
    gradient_norms: list[str]
    learning_rates: list[str]
    counters: list[str]  # The preferred one first.


def names_the_metric(table: Table, column: str) -> bool:
    """Whether a column "name" says what stands in a column "value", and so names no run."""
    is_beside_value = column.lower() == "name" and "value" in map(str.lower, table.cells)
    return is_beside_value and any(map(names.is_loss, set(table.cells[column])))


def split_by_label(table: Table, step: str | None) -> None:
    """Turns a `loss` column beside a `split` column into `train/loss` and `val/loss`."""
    labels = [name for name in table.cells if names.is_label(name) or names_the_metric(table, name)]
    for label in labels:
        tags = dict(zip(table.rows.pop(label), table.cells.pop(label), strict=True))
        if not any(names.is_loss(tag) or names.role(tag) != "train" for tag in set(tags.values())):
            continue
        for name in list(table.cells):
            if name == step or names.is_counter(name) or names.is_text_column(name):
                continue
            for row, cell in zip(table.rows.pop(name), table.cells.pop(name), strict=True):
                table.add(row, _tagged(name, tags.get(row)), cell)
        table.names = list(dict.fromkeys([*table.cells, *table.names]))


def find_candidates(table: Table, choice: Choice) -> Candidates:
    """Sorts the columns by their names into losses, counters and what else the rules use."""
    counters = [choice.step] if choice.step else _counters(table)
    losses = [name for name in table.cells if names.is_loss(name) and _has_numbers(table, name)]
    if not choice.train and not losses:
        losses, counters = _nameless_losses(table, counters, choice.validation)
    chosen = [name for name in (choice.train, choice.validation) if name]
    return Candidates(
        losses=list(dict.fromkeys(chosen + losses)),
        gradient_norms=[name for name in table.cells if names.is_gradient_norm(name)],
        learning_rates=[name for name in table.cells if names.is_learning_rate(name)],
        counters=counters,
    )


def parse_columns(table: Table, candidates: Candidates) -> Columns:
    """Turns the candidates' cells into numbers. A loss that is no number raises InputError."""
    loss_cells = chain.from_iterable(table.cells[name] for name in candidates.losses)
    mark = decimal_mark(loss_cells, table.delimiter)
    if mark is None:
        raise InputError(
            "a comma as in 1,234 could mark decimals or thousands; save it with decimal points."
        )
    return {
        name: _parse_column(table, name, mark, is_loss=name in candidates.losses)
        for name in chain(*asdict(candidates).values())
    }


def choose_losses(
    columns: Columns, candidates: Candidates, choice: Choice
) -> tuple[list[str], list[str]]:
    """Returns the columns that add up to the training loss, and those for validation."""
    losses = {name: columns[name] for name in candidates.losses if len(columns[name])}
    chosen = (choice.train, choice.validation)
    others = {name: curve for name, curve in losses.items() if name not in chosen}
    train = [choice.train] if choice.train else _whole_or_terms(others, "train")
    if choice.validation:
        validation = [choice.validation]
    else:
        validation = _whole_or_terms(others, "validation") or _whole_or_terms(others, "test")
    if not train and not validation:
        raise InputError("its loss columns hold no numbers; check that the run has logged some.")
    return train, validation


def _tagged(name: str, tag: str | None) -> str:
    if not tag:
        return name
    return tag if name.lower() == "value" else f"{tag}/{name}"


def _spelling(table: Table, name: str | None, option: str) -> str | None:
    if name is None:
        return None
    for each in sorted(table.names, key=lambda each: each != name):
        spellings = (each.lower(), f"{table.run}{names.RUN_SEPARATOR}{each}".lower())
        if name.lower() in spellings and _has_values(table, each):
            return each
    problem = f"it has no values in a column {name!r} (it has {listing(table.names)})"
    raise ChoiceNeeded(problem, option, table.names)


def listing(options: list[str]) -> str:
    """Returns the first of these names, each in quotes, for a message."""
    shown = [repr(name[:MOST_CHARACTERS_SHOWN]) for name in options[:MOST_NAMES_SHOWN]]
    if len(options) > MOST_NAMES_SHOWN:
        shown.append("...")
    return ", ".join(shown) or "none"


def _has_values(table: Table, name: str) -> bool:
    return any(_is_value(cell) for cell in table.cells.get(name, []))


def _is_value(cell: str) -> bool:
    try:
        return _parse_cell(cell, ".") is not None
    except ValueError:
        return True  # Parsing the column will say what is wrong with it.


def _has_numbers(table: Table, name: str) -> bool:
    return any(map(looks_numeric, table.cells[name]))


def _counters(table: Table) -> list[str]:
    found = [name for name, cells in table.cells.items() if cells and names.is_counter(name)]
    return sorted(found, key=lambda name: (names.counter_rank(name), name))


def _nameless_losses(
    table: Table, counters: list[str], validation: str | None
) -> tuple[list[str], list[str]]:
    """The loss columns and the counters of a file in which nothing is called a loss."""
    found = [name for name in table.cells if names.is_nameless(name) and _has_numbers(table, name)]
    found = [name for name in found if name not in [*counters, validation]]
    if len(found) > 1 and all(cell.isdecimal() for cell in table.cells[found[0]]):
        counters = counters or found[:1]  # A first column of whole numbers counts the steps.
        found = found[1:]
    if [names.role(name) for name in found].count("train") != 1:
        raise _no_loss_error(table)
    return found, counters


def _no_loss_error(table: Table) -> InputError:
    if not table.names:
        return InputError("it has no name and number, such as 'loss: 0.5'; print or log the loss.")
    problem = "no column of numbers is named like a loss"
    if blank := [name for name in table.names if names.is_loss(name)]:
        problem = f"nothing was logged yet in {listing(blank)}, unless another column is the loss"
    return ChoiceNeeded(f"{problem} (it has {listing(table.names)})", "train", table.names)


def _parse_column(table: Table, name: str, mark: str, is_loss: bool) -> Curve:
    rows, values = [], []
    for row, cell in zip(table.rows[name], table.cells[name], strict=True):
        try:
            value = _parse_cell(cell, mark)
        except ValueError:
            if not is_loss:
                continue  # A counter such as "3/10" is merely of no use.
            raise InputError(
                f"{table.row_word} {row} has {cell[:MOST_CHARACTERS_SHOWN]!r} in column {name!r}, "
                "which is not a number; repair or remove it, or use the log as it was written."
            ) from None
        if value is not None:
            rows.append(row)
            values.append(value)
    return Curve(name, np.array(rows, float), np.array(values, float))


def _parse_cell(cell: str, mark: str) -> float | None:
    try:
        return float(cell) if mark == "." else parse_number(cell, mark)  # float() is quicker.
    except ValueError:
        return None if cell == NOT_COMPUTED else parse_number(cell, mark)


def _whole_or_terms(losses: Columns, role: str) -> list[str]:
    """The whole loss that was logged most often, or else its terms, to be added up."""
    counts = {name: len(curve) for name, curve in losses.items() if names.role(name) == role}
    called_loss = [name for name in counts if names.has_word(name, "loss")]
    # A lone value beside long columns is a summary, as "train_loss" is in trainer_state.json.
    called_loss = [name for name in called_loss if counts[name] > 1] or called_loss
    whole = [name for name in called_loss if names.is_whole(name)]
    if called_loss and not whole:
        most = max(counts[name] for name in called_loss)
        return [name for name in called_loss if counts[name] == most]
    if not counts:
        return []
    return [max(whole or counts, key=lambda name: (counts[name], "total" in name.lower()))]
