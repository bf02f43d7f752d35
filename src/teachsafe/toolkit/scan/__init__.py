"""`scan`: which checkpoints hold NaN or Inf, and which is the newest that does not."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from teachsafe.core.errors import InputError
from teachsafe.core.links import Section
from teachsafe.core.off_limits import refuse_if_off_limits
from teachsafe.toolkit.scan import formats
from teachsafe.toolkit.scan.contents import Found
from teachsafe.toolkit.scan.errors import CUT_SHORT, Unreadable

CHECKPOINT_NAME = re.compile(r".*\.(pt|pth|pth\.tar|ckpt|safetensors)|pytorch_model.*\.bin", re.I)
# Tensors that hold Inf by design: attention masks and the ranges of unused quantization observers.
INF_BY_DESIGN = re.compile(r"(^|[._])(mask|min_val|max_val)$")
# Single values that start at Inf: a best score so far, and the scores of Lightning's callbacks.
SCORE = re.compile(r"^callbacks\.|(^|\.)best[^.]*$")
ADVICE = Section(4, "Fall back, then fail loudly")
MAX_IGNORED_SHOWN = 3

Status = Literal["clean", "poisoned", "unreadable", "no_tensors"]


@dataclass(frozen=True)
class NonFinite:
    """A tensor or number, such as `optimizer.state.0.exp_avg`, and how many entries are bad."""

    name: str
    nan: int
    inf: int
    size: int

    def __str__(self) -> str:
        counts = [f"{n} {what}" for n, what in [(self.nan, "NaN"), (self.inf, "Inf")] if n]
        return f"{self.name or '(unnamed)'}: {' and '.join(counts)} of {self.size}"


@dataclass(frozen=True)
class ScannedFile:
    path: Path
    status: Status
    tensors: int = 0
    nonfinite: tuple[NonFinite, ...] = ()
    ignored: tuple[NonFinite, ...] = ()  # Not finite, but no sign of damage: `best_loss = inf`.
    note: str = ""


@dataclass(frozen=True, repr=False)
class Scan:
    """Print it for a report. `files` are oldest first."""

    files: tuple[ScannedFile, ...]
    newest_clean: Path | None

    def __repr__(self) -> str:
        lines = [line for file in self.files for line in _describe(file)]
        tally = Counter(file.status.replace("_", " ") for file in self.files)
        if len(self.files) > 1:
            lines += ["", "Files: " + ", ".join(f"{n} {status}" for status, n in tally.items())]
            lines.append(f"Newest clean: {self.newest_clean or 'none'}")
        if tally["poisoned"] or tally["unreadable"]:
            lines.append(f"Read {ADVICE}.")
        # Names come from the file, and must not be able to steer the terminal.
        return "\n".join(
            "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
            for line in lines
        )


def scan(*paths: str | os.PathLike[str]) -> Scan:
    """Finds NaN and Inf in checkpoint files, and in those under folders. Runs no code from them.

    A file that cannot be read is reported as unreadable. A path that does not exist, or a folder
    without checkpoints, raises InputError.
    """
    refuse_if_off_limits("scan")
    if not paths or not all(isinstance(path, str | os.PathLike) and path != "" for path in paths):
        raise InputError('scan takes paths of files or folders, as in scan("last.pt", "runs").')
    unique = {os.path.abspath(file): file for path in paths for file in _files(Path(path))}
    results = [_scan_file(file) for file in sorted(unique.values(), key=_age)]
    usable = [file.path for file, has_weights in results if has_weights and file.status == "clean"]
    return Scan(tuple(file for file, _ in results), usable[-1] if usable else None)


def _files(path: Path) -> list[Path]:
    path = Path(os.path.expanduser(path))
    if not os.path.lexists(path):
        raise InputError(f"cannot find {path}; give a checkpoint or a folder of them.")
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    unlisted: list[OSError] = []
    for folder, inner, names in os.walk(path, onerror=unlisted.append):
        # Python environments have .pth files of their own, and macOS leaves ._last.pt behind.
        inner[:] = [name for name in inner if name[0] != "." and name != "site-packages"]
        names = [name for name in names if name[0] != "." and CHECKPOINT_NAME.fullmatch(name)]
        files += [Path(folder, name) for name in names]
    files += [Path(error.filename) for error in unlisted]  # They will be reported as unreadable.
    if not files:
        raise InputError(
            f"{path} holds no .pt, .pth, .ckpt or .safetensors file; "
            "give another folder, or name the files themselves."
        )
    return files


def _age(path: Path) -> tuple[int, str]:
    """Files of the same time go by name, with epoch9 before epoch10."""
    modified = path.stat().st_mtime_ns if os.path.exists(path) else 0
    return modified, re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _scan_file(path: Path) -> tuple[ScannedFile, bool]:
    """The verdict, and whether the file holds floating-point tensors, as weights are."""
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
                (ignored if _harmless(entry, found.plain_number) else nonfinite).append(entry)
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


def _harmless(entry: NonFinite, plain_number: bool) -> bool:
    if plain_number:  # Usually a logged score. But a NaN learning rate ruins the next step.
        return not (entry.nan and "param_groups." in entry.name)
    if entry.nan:
        return False
    return bool(INF_BY_DESIGN.search(entry.name) or entry.size == 1 and SCORE.search(entry.name))


def _describe(file: ScannedFile) -> list[str]:
    verdict = {
        "clean": f"clean ({file.tensors} tensor{'s' * (file.tensors != 1)})",
        "poisoned": f"POISONED ({len(file.nonfinite)} of {file.tensors} tensors)",
        "unreadable": "UNREADABLE",
        "no_tensors": "no tensors to check",
    }[file.status]
    details = [file.note] if file.note else []
    details += map(str, file.nonfinite)
    details += [f"ignored {entry}" for entry in file.ignored[:MAX_IGNORED_SHOWN]]
    if len(file.ignored) > MAX_IGNORED_SHOWN:
        details.append(f"ignored {len(file.ignored) - MAX_IGNORED_SHOWN} more")
    return [f"{file.path}: {verdict}", *(f"  {detail}" for detail in details)]
