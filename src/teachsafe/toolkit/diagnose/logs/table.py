"""A log file as named columns of cells, however it was saved."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

UNNAMED = "column {}"  # The name of a column that has none, counted from 1.

# Says from its name whether a column is kept. The others would only take up memory.
IsWanted = Callable[[str], bool]


@dataclass
class Table:
    """The cells of a log, still as text."""

    names: list[str]  # Of all columns.
    # For each wanted column, its cells that are not blank and the row of each.
    cells: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    row_word: str = "line"  # What a message calls a row.
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)  # For the report: what was left out.
