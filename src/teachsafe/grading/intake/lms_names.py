"""Who handed a file in, and when, from the name that an LMS gives it in a download."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto


class Lms(Enum):
    """The learning management systems whose downloads are understood."""

    BLACKBOARD = auto()
    BRIGHTSPACE = auto()
    CANVAS = auto()
    MOODLE = auto()


NAME_CHARACTERS = 400  # Matching a longer name could take very long.
CANVAS_FILE = r"(?:(?P<file_number>\d+)_.+|(?:text|link)\.html)"
BLACKBOARD_TIME = r"(?P<time>\d{4}(?:-\d\d){5})"
BRIGHTSPACE_TIME = r"(?P<time>[^-]*\d{4}[^-]*?\d[_:.]?\d\d[^-]*?)"
# The first match counts. Canvas comes last because its names are the least distinctive.
PATTERNS = [
    (Lms.BLACKBOARD, rf"(?P<title>.+?)_(?P<id>[^_]+)_attempt_{BLACKBOARD_TIME}(?P<rest>.*)"),
    (Lms.MOODLE, r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_.*"),
    (Lms.BRIGHTSPACE, rf"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- {BRIGHTSPACE_TIME}(?: - .*|\.\w+)?"),
    (Lms.CANVAS, rf"(?P<late>LATE_)?anon_(?P<id>[^\W_]+)_{CANVAS_FILE}"),
    (Lms.CANVAS, rf"(?P<name>[^\s.]*?)(?P<late>_LATE|_late)?_(?P<id>\d+)_{CANVAS_FILE}"),
]
DAYS = ["%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y", "%d %b, %Y", "%d %B, %Y"]
TIME_FORMATS = ["%Y-%m-%d-%H-%M-%S"]
TIME_FORMATS += [f"{day} {clock}" for day in DAYS for clock in ("%I%M %p", "%H%M")]


@dataclass(frozen=True)
class Origin:
    """What a file's name says about who handed it in, and when."""

    lms: Lms | None = None  # None outside a download.
    student: str = ""
    name: str = ""
    late: bool = False
    attempt: str = ""  # When it was handed in, as the LMS wrote that.
    file_number: int = 0  # Canvas numbers every file in the order of its upload.
    title: str = ""  # Blackboard's name for the assignment.
    is_receipt: bool = False

    @property
    def time(self) -> datetime | None:
        # Brightspace writes 1:05 as 105, which strptime would take for 10:05.
        text = re.sub(r"(?<=\d)[_:.](?=\d\d( [AP]M)?$)", "", self.attempt.replace("Sept ", "Sep "))
        text = re.sub(r" (\d{3})( [AP]M)?$", r" 0\1\2", text)
        for form in TIME_FORMATS:
            with contextlib.suppress(ValueError):
                return datetime.strptime(text, form)
        return None


def origin_of(filename: str, only: Lms | None = None) -> Origin | None:
    """Reads a name by the first pattern that fits it, among those of `only` if that is given."""
    for lms, pattern in PATTERNS:
        if only in (None, lms) and (match := re.fullmatch(pattern, filename[:NAME_CHARACTERS])):
            found = match.groupdict("")
            return Origin(
                lms=lms,
                student=found["id"],
                name=found.get("name", "").strip(),
                late=bool(found.get("late")),
                attempt=" ".join(found.get("time", "").split()),
                file_number=int(found.get("file_number") or 0),
                title=found.get("title", ""),
                is_receipt=found.get("rest") == ".txt",
            )
    return None
