"""Decides which system wrote a set of names, and what each of them means.

Only Canvas's names are ever in doubt: `hw_2_1001_ann.ipynb` has the form of Canvas user 2's file
number 1001. Where the other names do not settle that, nobody is merged and a person is asked.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from teachsafe.grading.intake.lms_names import Origin, Source, readings_of, split_copy_number
from teachsafe.grading.notebooks.handout import mentions_assignment

FILE_NUMBER_SPREAD = 10  # The file numbers of one assignment differ by less than this factor.
GROUP_NUMBER_DIGITS = 2  # "Team_12" is likelier than a user with so short an id.
NAME_THE_SOURCE = "give --source canvas or --source plain"


@dataclass(frozen=True)
class Clues:
    """What is known besides the names."""

    assignment: str
    source: Source | None = None  # As the instructor named it.
    roster: Collection[str] = ()  # The ids in the LMS's sheet.


@dataclass(frozen=True)
class Download:
    """The origin of each name that an LMS wrote. Every other name is plain."""

    origins: dict[str, Origin] = field(default_factory=dict)
    doubt_about_plain_names: str = ""


def identify(names: Iterable[str], clues: Clues) -> Download:
    """Reads the names at the top of one folder or zip."""
    readings = {name: readings_of(name) for name in sorted(set(names))}
    sources = Counter(each[0].source for each in readings.values() if each)
    source = clues.source or max(sources, key=sources.__getitem__, default=Source.PLAIN)
    fitting = {
        name: own
        for name, each in readings.items()
        if (own := [origin for origin in each if origin.source is source])
    }
    if source is not Source.CANVAS:
        return Download({name: own[0] for name, own in fitting.items()})

    origins = _choose_canvas_readings(fitting, clues.roster)
    if clues.source:
        return Download(origins)
    notebooks = [origin for origin in origins.values() if ".ipynb" in origin.original_name]
    other_notebooks = [name for name in readings if ".ipynb" in name and name not in origins]
    if len(other_notebooks) > len(origins) or _cannot_be_canvas(notebooks):
        return Download()
    if _looks_like_a_naming_scheme(notebooks):
        doubt = f"the names also have Canvas's form, and were read as plain; {NAME_THE_SOURCE}"
        return Download(doubt_about_plain_names=doubt)
    if len(notebooks) == 1 == len(origins) and not _is_confirmed(notebooks[0], clues):
        doubt = (
            f"the name was read as that of Canvas user {notebooks[0].student}; {NAME_THE_SOURCE}"
        )
        return Download({name: replace(origin, doubt=doubt) for name, origin in origins.items()})
    return Download(origins)


def _choose_canvas_readings(
    readings: dict[str, list[Origin]], roster: Collection[str]
) -> dict[str, Origin]:
    """In `team_1_4711_90001_x`, the user is 4711, or else 1 with a file named `90001_x`."""
    options = {name: _distinct_options(each) for name, each in readings.items()}
    known_numbers = [each[0].file_number for each in options.values() if len(each) == 1]
    usual_number = statistics.median(list(filter(None, known_numbers)) or [0])
    ids_by_name = defaultdict(set)
    for each in options.values():
        for origin in each:
            ids_by_name[origin.name].add(origin.student)

    def has_usual_number(origin: Origin) -> bool:
        low, high = usual_number / FILE_NUMBER_SPREAD, usual_number * FILE_NUMBER_SPREAD
        return low < origin.file_number < high

    tests: list[Callable[[Origin], bool]] = [
        lambda origin: origin.student in roster,
        has_usual_number,
        lambda origin: len(ids_by_name[origin.name]) == 1,
    ]
    return {name: _first_that_is_singled_out(each, tests) for name, each in options.items()}


def _distinct_options(readings: list[Origin]) -> list[Origin]:
    """Canvas leaves no number inside a name, so the group's must be the very first one."""
    first, last = readings[0], readings[-1]
    may_be_group = not first.is_anonymous and last.name == f"{first.name}_{first.student}"
    return [first, last] if may_be_group else [first]


def _first_that_is_singled_out(
    options: list[Origin], tests: list[Callable[[Origin], bool]]
) -> Origin:
    if len(options) == 1:
        return options[0]
    for test in tests:
        passing = list(filter(test, options))
        if len(passing) == 1:
            return passing[0]
    person, group = options
    doubt = f"the Canvas user may be {person.student} or {group.student}; give --sheet to settle it"
    return replace(group if len(person.student) <= GROUP_NUMBER_DIGITS else person, doubt=doubt)


def _cannot_be_canvas(notebooks: list[Origin]) -> bool:
    """In Canvas a user has one name, and no two of their files have one number."""
    for own in _by_student(notebooks):
        names = {origin.name for origin in own}
        numbers = {origin.file_number for origin in own}
        files = {(origin.file_number, origin.original_name) for origin in own}
        if len(names) > 1 or len(numbers) < len(files):
            return True
    return False


def _looks_like_a_naming_scheme(notebooks: list[Origin]) -> bool:
    """Whether it is the end of the names that tells people apart, and not their start."""
    students = _by_student(notebooks)
    endings = [{split_copy_number(origin.original_name)[0] for origin in own} for own in students]
    students_with = Counter(ending for own in endings for ending in own)
    has_one_start = len({origin.name for origin in notebooks}) == 1 and notebooks[0].name != ""
    # Canvas would have renamed the second of two files with the same name.
    repeats_a_name = any(len({each.original_name for each in own}) < len(own) for own in students)
    if has_one_start and (len(students_with) > 1 or repeats_a_name):
        return True
    merged = [own for own in endings if sum(students_with[ending] == 1 for ending in own) > 1]
    return len(merged) > len(students) / 2


def _is_confirmed(origin: Origin, clues: Clues) -> bool:
    """Whether anything but its form speaks for a lone name being Canvas's."""
    names_assignment = mentions_assignment(origin.original_name, clues.assignment)
    return names_assignment or origin.late or origin.is_anonymous or origin.student in clues.roster


def _by_student(origins: list[Origin]) -> list[list[Origin]]:
    groups = defaultdict(list)
    for origin in origins:
        groups[origin.student].append(origin)
    return list(groups.values())
