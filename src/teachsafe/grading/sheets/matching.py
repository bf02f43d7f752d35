"""Finds the lines of a sheet that a submission belongs to. In doubt it finds none, and says why."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from teachsafe.grading.intake.lms_names import Source
from teachsafe.grading.records.record import Record
from teachsafe.grading.sheets.sheet import Sheet, plain

LOGIN_HEADINGS = {"sis user id", "sis login id", "email address", "id number", "username"}
GROUP_HEADING = "group"


@dataclass(frozen=True)
class Match:
    """A submission's lines: one for a student, several for a team, or none."""

    lines: list[int] = field(default_factory=list)
    doubt: str = ""  # Why lines that seemed to fit were refused.


def match_records(sheet: Sheet, records: Sequence[Record]) -> dict[str, Match]:
    """Matches every record, by student. A line that two of them claim goes to neither."""
    index = _Index(sheet)
    matches = {record.student: index.match(record) for record in records}
    claimants = defaultdict(list)
    for student, match in matches.items():
        for line in match.lines:
            claimants[line].append(student)
    for line, students in claimants.items():
        if len(students) > 1:
            doubt = f"{' and '.join(students)} all stand for id {sheet.ids[line]} in the sheet"
            matches |= dict.fromkeys(students, Match(doubt=doubt))
    return matches


def people_in(sheet: Sheet, lines: list[int]) -> list[dict[str, str]]:
    """The name and the email address in each line, which outlast Moodle's numbers."""
    return [
        {
            "name": sheet.name_in(line),
            "email": next((plain(cell) for cell in sheet.table[line] if "@" in cell), ""),
        }
        for line in lines
    ]


class _Index:
    """A sheet's lines by id, by login and by group."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        headings = list(map(plain, sheet.table[0]))
        logins = [at for at, heading in enumerate(headings) if heading in LOGIN_HEADINGS]
        # In another language, any column between the name and the grade may be the group.
        groups = list(range(max(sheet.name_columns, default=0) + 1, sheet.score_column))
        if "identifier" in headings:
            groups = [at for at, heading in enumerate(headings) if heading == GROUP_HEADING]
        self.by_id: dict[str, set[int]] = defaultdict(set)
        self.by_login: dict[str, set[int]] = defaultdict(set)
        self.by_group: dict[str, list[int]] = defaultdict(list)
        for line, key in sheet.ids.items():
            self.by_id[key].add(line)
            for column in logins:
                self.by_login[plain(sheet.table[line][column])].add(line)
            for column in groups:
                self.by_group[plain(sheet.table[line][column])].append(line)

    def match(self, record: Record) -> Match:
        if record.is_anonymous:
            return Match()
        has_own_name = record.name not in ("", record.student)
        # Format 1 did not store the source, but only a download has names besides the ids.
        source = record.source or (self.sheet.source if has_own_name else Source.PLAIN)
        by_id = self.by_id.get(record.student, set())
        if source == self.sheet.source == Source.MOODLE:
            return self._match_moodle(record, sorted(by_id))
        if source == self.sheet.source:
            return Match(sorted(by_id))

        by_login = self.by_login.get(record.student.casefold(), set())
        if source != Source.PLAIN and by_id and not by_login:
            return Match(doubt=f"the sheet's id {record.student} is not from {source.title()}")
        if len(by_login) > 1 or (by_id and by_login and not by_login <= by_id):
            return Match(doubt=f"{record.student} stands for more than one student in the sheet")
        return Match(sorted(by_id or by_login))

    def _match_moodle(self, record: Record, by_id: list[int]) -> Match:
        """A team's files carry the group's id, which may equal some participant's."""
        groups = [
            each for each in self.by_group if each and _letters(each) == _letters(record.name)
        ]
        if plain(record.name) in groups:
            groups = [plain(record.name)]
        if len(groups) > 1:
            return Match(doubt=f"{record.name} may be any of the groups {', '.join(groups)}")
        if groups:
            return Match(self.by_group[groups[0]])
        if by_id and not self._name_agrees(record.name, by_id[0]):
            theirs = self.sheet.name_in(by_id[0]) or "not a group"
            return Match(doubt=f"id {record.student} is {theirs} in the sheet, not {record.name}")
        return Match(by_id)

    def _name_agrees(self, name: str, line: int) -> bool:
        """Sites add a username or a group to the name, reorder it, or show only "Participant"."""
        identifiers = {_letters(cell).rstrip("0123456789") for cell in self.sheet.table[line]}
        ours, theirs = _words(name), _words(self.sheet.name_in(line))
        has_their_name = bool(theirs) and (theirs <= ours or (len(ours) > 1 and ours <= theirs))
        return not ours or has_their_name or _letters(name) in identifiers


def _words(name: str) -> set[str]:
    return set(filter(None, map(_letters, re.split(r"[\s_-]+", name))))


def _letters(text: str) -> str:
    """Without the punctuation and accents that a file's name may have lost."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text))).casefold()
