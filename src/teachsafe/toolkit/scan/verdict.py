"""Judges one file: clean, poisoned, unreadable or without tensors."""

import re
from collections.abc import Iterator
from pathlib import Path

from teachsafe.toolkit.scan import formats
from teachsafe.toolkit.scan.contents import Found
from teachsafe.toolkit.scan.errors import CUT_SHORT, Unreadable
from teachsafe.toolkit.scan.results import NonFinite, ScannedFile, Status

# Tensors that hold Inf by design: attention masks and the ranges of unused quantization observers.
INF_BY_DESIGN = re.compile(r"(^|[._])(mask|min_val|max_val)$")
# Single values that start at Inf: a best score so far, and the scores of Lightning's callbacks.
SCORE = re.compile(r"^callbacks\.|(^|\.)best[^.]*$")


def scan_file(path: Path) -> tuple[ScannedFile, bool]:
    """Returns the verdict, and whether the file holds floating-point tensors, as weights are."""
    tensors, meta, has_weights, note = 0, 0, False, ""
    nonfinite: list[NonFinite] = []
    ignored: list[NonFinite] = []
    try:
        for found in _read(path):
            if found.count is None:
                meta += 1
                continue
            if not found.plain_number:
                tensors += 1
                has_weights |= found.count.floating
            if found.count.nan or found.count.inf:
                entry = NonFinite(found.path, found.count.nan, found.count.inf, found.count.size)
                (ignored if _is_harmless(entry, found.plain_number) else nonfinite).append(entry)
    except Unreadable as problem:
        note = str(problem)
    status: Status = (
        "unreadable" if note else "poisoned" if nonfinite else "clean" if tensors else "no_tensors"
    )
    if meta and not note:
        note = f"meta tensors, saved without values: {meta}"
    return ScannedFile(path, status, tensors, tuple(nonfinite), tuple(ignored), note), has_weights


def _read(path: Path) -> Iterator[Found]:
    try:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise Unreadable("it is not an ordinary file; save it to disk first")
        file = path.open("rb")
    except OSError as error:
        raise Unreadable(f"{error.strerror}; check the path and its rights") from error
    with file:
        try:
            yield from formats.read(file)
        except Unreadable:
            raise
        except Exception as error:  # Damaged bytes can make a parser raise almost anything.
            raise Unreadable(CUT_SHORT) from error


def _is_harmless(entry: NonFinite, plain_number: bool) -> bool:
    if plain_number:  # Usually a logged score. But a NaN learning rate ruins the next step.
        return not (entry.nan and "param_groups." in entry.name)
    if entry.nan:
        return False
    return bool(INF_BY_DESIGN.search(entry.name) or entry.size == 1 and SCORE.search(entry.name))
