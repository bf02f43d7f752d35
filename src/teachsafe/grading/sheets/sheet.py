"""A sheet that is ready to be filled in, and the reading of its cells."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.core.numbers import parse_number
from teachsafe.grading.intake.lms_names import Source

Table = list[list[str]]

# Nothing is worth 10,000 points, so in 100.000 or 10,000 the mark is a decimal mark.
DECIMAL_COMMA = re.compile(r",\d+$")
DECIMALS_OR_THOUSANDS = re.compile(r"[1-9](?P<mark>[.,])\d{3}")
VALUES_QUOTED = 3


@dataclass
class Sheet:
    """An LMS's table, and where its students and their scores are."""

    source: Source
    table: Table  # From the header on.
    ids: dict[int, str]  # The LMS's id in each line that is a student's.
    name_columns: list[int]
    score_column: int
    out_of: float | None

    def name_in(self, line: int) -> str:
        return " ".join(self.table[line][column].strip() for column in self.name_columns)


def plain(cell: str) -> str:
    """The cell without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", cell).split()).casefold()


def points_in(cell: str) -> float | None:
    """The cell as a number of points, or None if it is not one."""
    try:
        value = parse_number(cell, "," if DECIMAL_COMMA.search(plain(cell)) else ".")
    except ValueError:
        return None
    return value if value is not None and 0 <= value < math.inf else None


def column_named(table: Table, name: str, path: Path) -> int:
    """Finds the one column with this heading. A Canvas title may be given without its "(id)"."""
    headings, wanted = list(map(plain, table[0])), plain(name)
    found = [at for at, heading in enumerate(headings) if heading == wanted]
    found = found or [
        at for at, heading in enumerate(headings) if heading.startswith(f"{wanted} (")
    ]
    if len(found) != 1:
        choices = ", ".join(map(repr, table[0]))
        raise InputError(f"{path} has {len(found)} columns named {name!r}; choose from {choices}.")
    return found[0]


def maximum(cells: list[str], delimiter: str, path: Path) -> float | None:
    """The one number that these cells state, or None if they are blank.

    Scores are scaled to it, so one that cannot be read must not pass for none.
    """
    for cell in cells:
        # Where commas divide the cells, a point is the decimal mark.
        doubtful = DECIMALS_OR_THOUSANDS.fullmatch(plain(cell))
        if doubtful and (doubtful["mark"], delimiter) != (".", ","):
            raise InputError(
                f"the maximum grade {cell!r} in {path} may have decimals or thousands; "
                "write it without the mark."
            )
    values = {points_in(cell): cell for cell in cells if cell.strip()}
    if None in values or len(values) > 1:
        shown = ", ".join(map(repr, list(values.values())[:VALUES_QUOTED]))
        raise InputError(f"the maximum grade in {path} is not one number ({shown}); mend it.")
    return next(iter(values), None)
