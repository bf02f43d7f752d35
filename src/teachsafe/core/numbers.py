"""Reads numbers as programs and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

NO_VALUE = {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "none", "null", "no log"}
# Spreadsheets, YAML and Windows' C library. Excel takes "-inf" for a formula, hence "#NAME?".
NOT_FINITE = re.compile(r"#(num!|div/0!|name\?|zahl!)|[-+]?(\.nan|nan\(\w+\)|1\.#(qnan|ind)0*)")
INFINITE = re.compile(r"[-+]?(\u221e|\.inf|1\.#inf0*)")
# tensor(0.5), np.float32(0.5), [0.5], and a spreadsheet's '0.5 and ="0.5".
WRAPPED = re.compile(r"""(?:tensor|np\.float\d+)\(\[?([^,\])]+).*\)|\[(\S+)\]|'(.+)|="(.+)\"""")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ",."}
DECIMAL_COMMA = re.compile(r"[-+\u2212]?[\d.\s']*,\d+([eE][-+]?\d+)?")


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Returns the cell's value, or None if it says "no value". Anything else is a ValueError."""
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("\u2212", "-")
    if wrapped := WRAPPED.fullmatch(text):
        text = next(part for part in wrapped.groups() if part)
    if text in NO_VALUE:
        return None
    if NOT_FINITE.fullmatch(text):
        return math.nan
    if INFINITE.fullmatch(text):
        return -math.inf if text[0] == "-" else math.inf
    text = re.sub(r"(?<=\d)[\s'](?=\d{3}(?!\d))", "", text)  # As in 34 891.
    thousands = "," if decimal == "." else "."
    if grouped := GROUPED[thousands].match(text):
        text = grouped[0].replace(thousands, "") + text[grouped.end() :]
    return float(text.replace(decimal, "."))


def looks_numeric(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    for decimal in ".,":
        try:
            return parse_number(cell, decimal) is not None
        except ValueError:
            continue
    return False


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Returns the mark that these cells use, or None if "1,234" could be meant either way."""
    doubtful = point = False
    for cell in cells:
        if "," in cell and DECIMAL_COMMA.fullmatch(cell):
            if not GROUPED[","].fullmatch(cell):
                return ","
            doubtful = doubtful or cell.count(",") == 1
        elif "." in cell:
            point = True
    if point or not doubtful:
        return "."
    return "," if delimiter == ";" else None
