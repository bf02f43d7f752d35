"""What the grader has to say about a submission, besides its score."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """What a remark is about. The values are stored in the records."""

    LATE = "late"
    IDENTITY = "identity"  # Whose work it is.
    FILES = "files"  # What was handed in, and which file counts.
    CODE = "code"  # What happened when the notebook was read and run.
    HISTORY = "history"  # What is left from an earlier run.
    BY_HAND = "by_hand"  # What was entered in formgrader, or is still to be.
    COMMENT = "comment"  # A comment from formgrader.


@dataclass(frozen=True)
class Remark:
    """One item of a student's `notes`. If it needs review, their status is `review`."""

    kind: Kind
    text: str
    needs_review: bool = False
    question: str = ""  # The one that it concerns, if it concerns only one.


class Ungradable(Exception):
    """A file cannot be graded. The message says why, to the instructor and to the student."""


def most_urgent_first(remarks: Iterable[Remark]) -> list[Remark]:
    """Puts those that need review first, and otherwise keeps the order."""
    return sorted(remarks, key=lambda remark: not remark.needs_review)
