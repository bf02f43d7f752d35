"""Opens a log file, and tells its format from its content."""

import codecs
from pathlib import Path

from teachsafe.core.errors import InputError
from teachsafe.core.text import decode
from teachsafe.toolkit.diagnose.logs.delimited import table_from_delimited
from teachsafe.toolkit.diagnose.logs.json_records import extract_json, table_from_json
from teachsafe.toolkit.diagnose.logs.table import IsWanted, Table

MAX_MEGABYTES = 400  # The file is held in memory, which can take 15 times its size.
PADDING = "\0\x1a"  # What a crash or an old editor leaves at the end of a file.


def read_table(path: Path, is_wanted: IsWanted) -> Table:
    """Reads the wanted columns of a log in any of the known formats."""
    text = _as_text(_read_bytes(path))
    if json_text := extract_json(text):
        return table_from_json(json_text, is_wanted)
    return table_from_delimited(text, is_wanted)


def _read_bytes(path: Path) -> bytes:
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
    return data


def _as_text(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_utf16 and len(data) % 2:
        data = data[:-1]  # A log that is still being written can end within a character.
    text = decode(data).rstrip(PADDING)
    # Zero bytes give a binary file away. Raw numbers can pass for UTF-16, but have no mark.
    if "\0" in text or (not is_utf16 and b"\0" in data.rstrip(PADDING.encode())):
        raise InputError(
            "it is not a text file; export a workbook or a TensorBoard event file as CSV, "
            "and unpack an archive."
        )
    if not text.strip():
        raise InputError("it is empty; check that the run has logged something.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
