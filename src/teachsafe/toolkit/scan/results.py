"""The result of `scan`, and its report."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from teachsafe.core.links import Section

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
    """The verdict on one file."""

    path: Path
    status: Status
    tensors: int = 0
    nonfinite: tuple[NonFinite, ...] = ()
    ignored: tuple[NonFinite, ...] = ()  # Not finite, but no sign of damage: `best_loss = inf`.
    note: str = ""


@dataclass(frozen=True, repr=False)
class Scan:
    """The verdicts on all files, oldest first. Print it for a report."""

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
