"""Reads a log that is JSON, or JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from teachsafe.core.errors import InputError
from teachsafe.toolkit.diagnose.logs.table import UNNAMED, IsWanted, Table

# Comments, and the code fence that comes along when JSON is copied from a chat or an issue.
PREAMBLE = re.compile(r"(\s*(```|//|# ).*\n)*")
# An object, or a list that starts with a value. "[epoch 1] ..." is no JSON.
JSON_START = re.compile(r'\s*(\{|\[\s*([-\d{\["\]]|NaN|Inf|null))')
START_CHARACTERS = 999  # How far to look for that start.
WHITESPACE = re.compile(r"\s*")


def extract_json(text: str) -> str | None:
    """Returns the JSON in `text`, on the same line numbers, or None if it is another format."""
    start = _skip(PREAMBLE, text, 0)
    if not JSON_START.match(text, start, start + START_CHARACTERS):
        return None
    body = text[start:].removesuffix("```\n").removesuffix("```")
    return "\n" * text.count("\n", 0, start) + body


def table_from_json(text: str, is_wanted: IsWanted) -> Table:
    """Reads each record as a row."""
    table = Table([], row_word="record")
    is_kept: dict[str, bool] = {}
    for row, record in enumerate(_records(text, table.notes), start=1):
        for name, value in _flatten(record):
            if name not in is_kept:
                is_kept[name] = is_wanted(name)
            if is_kept[name] and value is not None:
                table.cells[name].append(str(value))
                table.rows[name].append(row)
    table.names = list(is_kept)
    return table


def _records(text: str, notes: list[str]) -> Iterator[Any]:
    """The records of JSON Lines, or of one document: a list, or a dict that holds lists."""
    decoder = json.JSONDecoder()
    first = at = _skip(WHITESPACE, text, 0)
    while at < len(text):
        try:
            document, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            if at > first and "\n" not in text[at:]:
                notes.append("The last line is cut short and was left out.")
                return
            where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"it is not valid JSON{where}; copy the whole file again.") from None
        following = _skip(WHITESPACE, text, end)
        if at == first and following == len(text):
            yield from _records_in_document(document)
        else:
            yield document
        at = following


def _records_in_document(document: Any) -> Iterable[Any]:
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
        for at, value in enumerate(values, start=1):
            records[at * len(records) // len(values) - 1][name] = value
    return records


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields names and values, one level deep: {"loss": {"val": 1}} gives "loss/val"."""
    if not isinstance(record, dict):
        record = {UNNAMED.format(1): record}
    for name, value in record.items():
        if not isinstance(value, dict):
            yield prefix + name, value
        elif not prefix:
            yield from _flatten(value, f"{name}/")


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
