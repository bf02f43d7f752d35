"""Reads a notebook leniently: only its cells' text and labels matter, never its outputs."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from teachsafe.core.text import decode
from teachsafe.grading import limits
from teachsafe.grading.remarks import Ungradable

SETUP_ID = "teachsafe-setup"
SETUP_TITLE = re.compile(r"#.*Set-up.*\(teachsafe ([^\s)]+)\)")
SETUP_CALL = re.compile(r"^_set_up\([\"']UEsD", re.M)  # A zip, in base64.
SETUP_CODE = re.compile(r"^(?:#.*|def _set_up\(.*(?:\n(?:[ \t].*|$))*|_set_up\([^)]*\)?)", re.M)
TITLE_CHARACTERS, NAME_CHARACTERS, VERSION_CHARACTERS = 200, 40, 20
# Where a cell's name may stand: nbgrader's place, Jupyter's and Colab's.
LABEL_KEYS = [("metadata", "nbgrader", "grade_id"), ("id",), ("metadata", "id")]
SIGNATURES = {b"%PDF": "a PDF", b"PK\x03\x04": "a zip or Office file", b"\x89PNG": "an image"}
SUFFIXES = {".py": "a Python script", ".html": "a web page", ".pdf": "a PDF"}


@dataclass(frozen=True)
class Cell:
    """A cell that a student handed in."""

    number: int  # From 1, among all the cells of the file.
    is_code: bool
    source: str
    labels: tuple[str, ...]  # nbgrader's grade_id, then the cell's id.


@dataclass(frozen=True)
class Notebook:
    """A handed-in notebook, without its empty cells."""

    cells: list[Cell]  # Of the set-up cell, only what the student added to it.
    assignment: str  # What its metadata says, if anything.
    version: str

    @property
    def digest(self) -> str:
        """Tells whether the work changed. A new download with other outputs has the same one.

        Records store it, so renaming these two classes or their fields would make every stored
        notebook look resubmitted.
        """
        return hashlib.sha256(repr(self).encode()).hexdigest()


def read_notebook(data: bytes, filename: str) -> Notebook:
    """Reads the bytes of an .ipynb file, or raises Ungradable with the cause."""
    content = _parse_json(data, filename)
    cells, version = [], _text(_lookup(content, "metadata", "teachsafe", "version"))
    for number, cell in enumerate(_raw_cells(content, filename), 1):
        source = _text(_lookup(cell, "source") or _lookup(cell, "input")).replace("\r\n", "\n")
        labels = tuple(filter(None, (_text(_lookup(cell, *keys)) for keys in LABEL_KEYS)))
        title = SETUP_TITLE.match(source.lstrip()[:TITLE_CHARACTERS])
        if title or SETUP_ID in labels or SETUP_CALL.search(source):
            version = title[1] if title else version
            source = SETUP_CODE.sub("", source)
        if source.strip():
            cells.append(Cell(number, _lookup(cell, "cell_type") == "code", source, labels))
    if sum(len(cell.source) for cell in cells if cell.is_code) > limits.CODE_CHARACTERS:
        raise Ungradable(f"{filename} has more than {limits.CODE_CHARACTERS:,} characters of code")
    assignment = _text(_lookup(content, "metadata", "teachsafe", "assignment"))
    return Notebook(cells, assignment[:NAME_CHARACTERS], version[:VERSION_CHARACTERS])


def _parse_json(data: bytes, filename: str) -> Any:
    if not data.strip():
        raise Ungradable(f"{filename} is empty")
    text = decode(data)
    try:
        return json.loads(text.strip("\x00\x1a\ufeff \r\n"), strict=False)
    except (ValueError, RecursionError):
        pass
    if text.lstrip().startswith("{"):
        raise Ungradable(f"{filename} is cut short or damaged: it is not valid JSON")
    kinds = [kind for start, kind in SIGNATURES.items() if data.startswith(start)]
    kinds += [kind for suffix, kind in SUFFIXES.items() if filename.lower().endswith(suffix)]
    if text.lstrip().startswith("<"):
        kinds.append("a web page")
    raise Ungradable(f"{filename} is {kinds[0] + ', ' if kinds else ''}not a notebook")


def _raw_cells(content: Any, filename: str) -> list[Any]:
    cells = _lookup(content, "cells")
    worksheets = _lookup(content, "worksheets")  # nbformat 3.
    if isinstance(worksheets, list) and worksheets:
        cells = _lookup(worksheets[0], "cells")
    if not isinstance(cells, list):
        raise Ungradable(f"{filename} is JSON but not a notebook: it has no cells")
    if len(cells) > limits.CELLS:
        raise Ungradable(f"{filename} has more than {limits.CELLS:,} cells")
    return cells


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any) -> str:
    parts = value if isinstance(value, list) else [value]
    text = "".join(part for part in parts if isinstance(part, str))
    return text.encode("utf-8", "replace").decode("utf-8")  # JSON admits half a surrogate pair.
