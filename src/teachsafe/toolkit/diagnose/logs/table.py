"""A log file as named columns of cells, however it was saved."""

import codecs
import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from teachsafe.core.errors import InputError
from teachsafe.core.numbers import looks_numeric

MAX_MEGABYTES = 400
HEAD_LINES = 100  # The header must be among these.
DELIMITERS = ";\t,| "
UNNAMED = "column {}"
SUMMARY_ROWS = {"Total", "TOTAL", "total", "Grand Total", "Sum", "Average", "Mean"}


@dataclass
class Table:
    names: list[str]  # Of all columns.
    # For each wanted column, its cells that are not blank and the row of each.
    cells: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    row_word: str = "line"
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)


def read_table(path: Path, wanted: Callable[[str], bool]) -> Table:
    text = _text(path)
    preamble = re.match(r"(\s*(```|//|# ).*\n)*", text)[0]  # type: ignore[index]
    if re.match(r'\s*(\{|\[\s*([-\d{\["\]]|NaN|Inf|null))', text[len(preamble) :][:999]):
        body = text[len(preamble) :].removesuffix("```\n").removesuffix("```")
        return _from_json("\n" * preamble.count("\n") + body, wanted)
    try:
        return _from_csv(text, wanted)
    except csv.Error as error:
        raise InputError(f"it is not valid CSV ({error}); export it again.") from None


def _text(path: Path) -> str:
    limit = MAX_MEGABYTES * 10**6
    too_big = InputError(f"it is over {MAX_MEGABYTES} MB; keep only the loss and step columns.")
    if path.is_dir():
        raise InputError("it is a folder; name the log file inside it.")
    if path.stat().st_size > limit:
        raise too_big
    with path.open("rb") as file:
        data = file.read(limit + 1)  # A pipe has no size.
    if len(data) > limit:
        raise too_big
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    text = text.rstrip("\0\x1a")  # What a crash or an old editor leaves at the end.
    if "\0" in text:
        raise InputError(
            "it is not a text file; export a workbook or a TensorBoard event file as CSV, "
            "and unpack an archive."
        )
    if not text.strip():
        raise InputError("it is empty; check that the run has logged something.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _from_csv(text: str, wanted: Callable[[str], bool]) -> Table:
    head = list(islice(_lines(text), HEAD_LINES))
    layouts = [(*_find_header(head, delimiter, wanted), delimiter) for delimiter in DELIMITERS]
    # A delimiter that splits the header wins. Spaces are the last resort, as names hold them too.
    header, skip, width, delimiter = max(
        layouts, key=lambda each: (each[2] > 1, each[3] != " ", bool(each[0]), each[3] in ";\t")
    )
    if not width:
        raise InputError(
            f"it has no row of numbers in its first {HEAD_LINES} lines; "
            "give a CSV, JSON or JSON Lines file with one row per step."
        )
    names = [name or UNNAMED.format(at) for at, name in enumerate(header or [""] * width, 1)]
    names = [UNNAMED.format(at + 1) if n in names[:at] else n for at, n in enumerate(names)]
    table = Table(names, delimiter=delimiter)
    kept = [(at, table.cells[n], table.rows[n]) for at, n in enumerate(names) if wanted(n)]
    unfinished = 0 if text.endswith("\n") else text.count("\n") + 1
    reader = _reader(_lines(text), delimiter)
    for row in reader:
        line = reader.line_num
        if line <= skip or not row:
            continue
        if header and row[0].strip() == header[0] and [cell.strip() for cell in row] == header:
            continue  # An appended run repeats the header.
        if row[0] in SUMMARY_ROWS:
            continue
        if len(row) < len(names) and line == unfinished:
            table.notes.append(f"Line {line} is cut short and was left out.")
            continue
        if len(row) > len(names) and "".join(row[len(names) :]).strip():
            raise InputError(
                f"line {line} has {len(row)} cells under {len(names)} column names; "
                "repair that line or the header."
            )
        for at, cells, rows in kept:
            if at < len(row) and (cell := row[at].strip()):
                cells.append(cell)
                rows.append(line)
    return table


def _lines(text: str) -> Iterator[str]:
    """Comments become blank, so that lines keep their numbers."""
    for line in io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8"):
        yield "\n" if line[0] == "#" and not looks_numeric(line) else line.lstrip("\ufeff")


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_header(
    head: list[str], delimiter: str, wanted: Callable[[str], bool]
) -> tuple[list[str], int, int]:
    """The column names if there are any, the number of lines above the data, and its width."""

    def likeness(names: list[str]) -> tuple[int, int]:  # Titles and units stand there too.
        return len(names), sum(map(wanted, names))

    above: list[list[str]] = []
    reader = _reader(head, delimiter)
    skip = 0
    for raw in reader:
        row = [cell.strip() for cell in raw]
        numbers = sum(map(looks_numeric, row))
        widest = max(reversed(above), key=likeness, default=[])
        # Under a header, one number makes a row of data. A title may hold a number too.
        if numbers and (2 * numbers > sum(map(bool, row)) or 1 < len(row) <= len(widest)):
            used = max(at for at, cell in enumerate(row, 1) if cell)
            if len(widest) >= used:
                return widest, skip, len(widest)
            decimal_commas = delimiter == "," and _one_column_of_decimals(head[skip:])
            return [], skip, 0 if decimal_commas else used
        if any(row):
            above.append(row)
        skip = reader.line_num
    return [], 0, 0


def _one_column_of_decimals(lines: list[str]) -> bool:
    return all(re.fullmatch(r"\s*(-?\d+,\d+([eE][-+]?\d+)?|[^,]*)\s*", line) for line in lines)


def _from_json(text: str, wanted: Callable[[str], bool]) -> Table:
    table = Table([], row_word="record")
    known: dict[str, bool] = {}
    for row, record in enumerate(_records(text, table.notes), 1):
        for name, value in _flatten(record):
            if name not in known:
                known[name] = wanted(name)
            if known[name] and value is not None:
                table.cells[name].append(str(value))
                table.rows[name].append(row)
    table.names = list(known)
    return table


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(record, dict):
        record = {UNNAMED.format(1): record}
    for name, value in record.items():
        if not isinstance(value, dict):
            yield prefix + name, value
        elif not prefix:
            yield from _flatten(value, f"{name}/")


def _records(text: str, notes: list[str]) -> Iterator[Any]:
    """The records of JSON Lines, or of one document: a list, or a dict that holds lists."""
    decoder, gap = json.JSONDecoder(), re.compile(r"\s*")
    first = at = len(text) - len(text.lstrip())
    while at < len(text):
        try:
            document, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            if at > first and "\n" not in text[at:]:
                notes.append("The last line is cut short and was left out.")
                return
            where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"it is not valid JSON{where}; copy the whole file again.") from None
        alone = at == first and not text[end:].strip()
        yield from _unpack(document) if alone else [document]
        at = gap.match(text, end).end()  # type: ignore[union-attr]


def _unpack(document: Any) -> Iterable[Any]:
    if isinstance(document, list):
        return document
    lists = {name: value for name, value in _flatten(document) if isinstance(value, list) and value}
    histories = [value for value in lists.values() if isinstance(value[0], dict)]
    if histories:  # Such as "log_history" in trainer_state.json.
        return max(histories, key=len)
    if not lists:
        return [document]
    # One list per column. A shorter one was logged less often, so it is spread over the run.
    records: list[dict[str, Any]] = [{} for _ in range(max(map(len, lists.values())))]
    for name, values in lists.items():
        for at, value in enumerate(values, 1):
            records[at * len(records) // len(values) - 1][name] = value
    return records
