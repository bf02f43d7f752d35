"""Splits delimited text into cells, and finds out which delimiter it uses."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

PUNCTUATION = ";\t,|"
PUNCTUATION_OR_SPACES = PUNCTUATION + " "


@dataclass(frozen=True)
class Layout:
    """What a text looks like when it is split at one delimiter. Width 0 means "not a table"."""

    delimiter: str
    width: int = 0
    header: list[str] = field(default_factory=list)
    lines_above_data: int = 0


def split_rows(lines: Iterable[str], delimiter: str, *, keep_indent: bool = False) -> Any:
    """Returns a `csv.reader`. Spaces after a delimiter are dropped unless `keep_indent` is set."""
    if delimiter == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=not keep_indent)


def best_layout(layout_at: Callable[[str], Layout], delimiters: str = PUNCTUATION) -> Layout:
    """Tries each delimiter with `layout_at`, which knows what header to expect.

    `csv.Sniffer` cannot do this: a title above the header, or decimal commas, mislead it.
    """
    return max(map(layout_at, delimiters), key=_plausibility)


def _plausibility(layout: Layout) -> tuple[bool, ...]:
    splits_the_lines = layout.width > 1
    is_punctuation = layout.delimiter != " "  # Names hold spaces too.
    is_never_in_a_number = layout.delimiter in ";\t"
    return splits_the_lines, is_punctuation, bool(layout.header), is_never_in_a_number
