"""Who handed a file in, and when, from the name that an LMS gives it in a download."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Source(StrEnum):
    """Where files come from. The values are those of `--source`, and are stored in the records."""

    PLAIN = "plain"  # The instructor's own folder.
    CANVAS = "canvas"
    MOODLE = "moodle"
    BLACKBOARD = "blackboard"
    BRIGHTSPACE = "brightspace"


NAME_CHARACTERS = 400  # Matching a longer name could take very long.
CANVAS_FILE = r"(?:(?P<file_number>\d+)_(?P<original>.+)|(?:text|link)\.html)"
CANVAS_AFTER_NAME = rf"(?P<late>_LATE|_late)?_(?P<id>\d+)_{CANVAS_FILE}"
BLACKBOARD_TIME = r"(?P<time>\d{4}(?:-\d\d){5})"
BRIGHTSPACE_TIME = r"(?P<time>[^-]*\d{4}[^-]*?\d[_:.]?\d\d[^-]*?)"
# The first match counts. Canvas comes last because its names are the least distinctive.
PATTERNS = [
    (Source.BLACKBOARD, rf"(?P<title>.+?)_(?P<id>[^_]+)_attempt_{BLACKBOARD_TIME}(?P<rest>.*)"),
    (Source.MOODLE, r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_.*"),
    (Source.BRIGHTSPACE, rf"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- {BRIGHTSPACE_TIME}(?: - .*|\.\w+)?"),
    (Source.CANVAS, rf"(?P<late>LATE_)?(?P<anonymous>anon)_(?P<id>[^\W_]+)_{CANVAS_FILE}"),
    (Source.CANVAS, rf"(?P<name>[^\s.]*?){CANVAS_AFTER_NAME}"),
    # A group's name may end in a number, as "Team_1" does. Canvas allows no other number there.
    (Source.CANVAS, rf"(?P<name>[^\s.]*?_\d+){CANVAS_AFTER_NAME}"),
]
DAYS = ["%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y", "%d %b, %Y", "%d %B, %Y"]
TIME_FORMATS = ["%Y-%m-%d-%H-%M-%S"]
TIME_FORMATS += [f"{day} {clock}" for day in DAYS for clock in ("%I%M %p", "%H%M")]


@dataclass(frozen=True)
class Origin:
    """What a file's name says about who handed it in, and when."""

    source: Source = Source.PLAIN
    student: str = ""  # In a Moodle team submission, the group's id.
    name: str = ""
    late: bool = False
    attempt: str = ""  # When it was handed in, as the LMS wrote that.
    file_number: int = 0  # Canvas numbers every file in the order of its upload.
    original_name: str = ""  # What the student called the file, in a Canvas download.
    is_anonymous: bool = False
    title: str = ""  # Blackboard's name for the assignment.
    is_receipt: bool = False
    doubt: str = ""  # Why the name may mean something else.

    @property
    def time(self) -> datetime | None:
        # Brightspace writes 1:05 as 105, which strptime would take for 10:05.
        text = re.sub(r"(?<=\d)[_:.](?=\d\d( [AP]M)?$)", "", self.attempt.replace("Sept ", "Sep "))
        text = re.sub(r" (\d{3})( [AP]M)?$", r" 0\1\2", text)
        for form in TIME_FORMATS:
            with contextlib.suppress(ValueError):
                return datetime.strptime(text, form)
        return None


def readings_of(filename: str) -> list[Origin]:
    """Reads a name by each pattern that fits it, the likeliest first."""
    readings = []
    for source, pattern in PATTERNS:
        if match := re.fullmatch(pattern, filename[:NAME_CHARACTERS]):
            found = match.groupdict("")
            origin = Origin(
                source=source,
                student=found["id"],
                name=found.get("name", "").strip(),
                late=bool(found.get("late")),
                attempt=" ".join(found.get("time", "").split()),
                file_number=int(found.get("file_number") or 0),
                original_name=found.get("original", ""),
                is_anonymous=bool(found.get("anonymous")),
                title=found.get("title", ""),
                is_receipt=found.get("rest") == ".txt",
            )
            readings.append(origin)
    return readings


def split_copy_number(filename: str) -> tuple[str, int]:
    """Browsers call a second download "x (1).ipynb", and Canvas a second upload "x-1.ipynb"."""
    match = re.search(r" ?(?:\((\d{1,4})\)|-(\d{1,2}))\.ipynb$", filename)
    if not match:
        return filename, 0
    return f"{filename[: match.start()]}.ipynb", int(match[1] or match[2])
