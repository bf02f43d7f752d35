"""Reads an assignment's feedback.toml, and puts a named mistake into its words.

The file has three kinds of table:

    [questions.ID]                hints, and the section that its mistakes point to by default
    [questions.ID.mistakes.NAME]  a mistake of that question
    [mistakes.NAME]               a mistake that any question of the assignment can name

A mistake has a `message`, and may have a `section` and a `kind`, which is its name by default.
A section is written { chapter = 3, heading = "Clamp the count" }.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import Formatter
from typing import Any, NoReturn

from teachsafe.checks.model import Mistake, NamedMistake, Question
from teachsafe.core.errors import InputError
from teachsafe.core.links import CHAPTERS, Section

FILE_NAME = "feedback.toml"
FEWEST_HINTS = 2  # The first only points the way, so that a learner can stop there.


class FeedbackError(InputError):
    """A fault in an assignment's feedback.toml. It is the author's, and never a student's."""


def with_feedback(questions: Sequence[Question], path: Path) -> tuple[Question, ...]:
    """The questions, each with its hints, section and mistakes from the file at `path`."""
    try:
        document = _Table(tomllib.loads(path.read_text(encoding="utf-8")), path)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FeedbackError(f"{path} is not valid TOML: {error}.") from None
    document.check_keys(required=["questions"], optional=["mistakes"])
    shared = _read_mistakes(document.table("mistakes"))
    entries = document.table("questions")
    entries.check_keys(required=[question.id for question in questions])
    return tuple(_completed(each, entries.table(each.id), shared) for each in questions)


def in_words(named: NamedMistake, question: Question) -> Mistake:
    """The question's entry of that name, with its placeholders filled in."""
    where = f"the {FILE_NAME} of question {question.id}"
    if named.name not in question.mistakes:
        raise FeedbackError(f"{where} has no mistake {named.name!r}; add an entry of that name.")
    entry = question.mistakes[named.name]
    if missing := placeholders_in(entry.message) - named.placeholders.keys():
        raise FeedbackError(
            f"in {where}, the message of {named.name!r} has the placeholder {{{min(missing)}}}, "
            "which the judge does not fill in; remove it or pass a value."
        )
    message = entry.message.format_map(named.placeholders)
    return replace(entry, message=message, yours=named.yours, expected=named.expected)


def placeholders_in(message: str) -> set[str]:
    """The names in braces. Anything else in braces is a ValueError."""
    names = set()
    for _, name, format_spec, conversion in Formatter().parse(message):
        if name is None:
            continue
        # A format such as {rows:d} could fail on a value that came from a student.
        if not name.isidentifier() or format_spec or conversion:
            raise ValueError("a placeholder is not a plain name")
        names.add(name)
    return names


@dataclass(frozen=True)
class _Table:
    """One table of the file. It knows where it stands, so each error names file and key."""

    content: dict[str, Any]
    path: Path
    prefix: str = ""  # Such as "questions.normalize."

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise FeedbackError(f"{self.path}: {self.prefix}{key} {problem}.")

    def check_keys(self, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        allowed = [*required, *optional]
        for key in self.content:
            if key not in allowed:
                self.refuse(key, f"is unknown; choose from {', '.join(allowed)}")
        for key in required:
            if key not in self.content:
                self.refuse(key, "is missing; add it")

    def table(self, key: str) -> "_Table":
        """The table under `key`, or an empty one."""
        content = self.content.get(key, {})
        if not isinstance(content, dict):
            self.refuse(key, "must be a table")
        return _Table(content, self.path, f"{self.prefix}{key}.")

    def text(self, key: str, default: str = "") -> str:
        if key in self.content and not _is_text(self.content[key]):
            self.refuse(key, "must be a string, and not an empty one")
        return self.content.get(key, default)


def _completed(question: Question, entry: _Table, shared: Mapping[str, Mistake]) -> Question:
    if question.hints or question.section:
        entry.refuse("hints", "and its section belong here alone; take them out of the Question")
    entry.check_keys(required=["hints", "section"], optional=["mistakes"])
    own_table = entry.table("mistakes")
    own = _read_mistakes(own_table)
    for name in own:
        if name in shared:
            own_table.refuse(name, "is also under [mistakes]; keep one of the two")
    return replace(
        question,
        hints=_read_hints(entry),
        section=_read_section(entry.table("section")),
        mistakes={**shared, **own},
    )


def _read_hints(entry: _Table) -> tuple[str, ...]:
    hints = entry.content["hints"]
    if not isinstance(hints, list) or len(hints) < FEWEST_HINTS or not all(map(_is_text, hints)):
        entry.refuse("hints", f"must be a list of {FEWEST_HINTS} or more strings")
    return tuple(hints)


def _read_mistakes(entries: _Table) -> dict[str, Mistake]:
    return {name: _read_mistake(name, entries.table(name)) for name in entries.content}


def _read_mistake(name: str, entry: _Table) -> Mistake:
    entry.check_keys(required=["message"], optional=["section", "kind"])
    message = entry.text("message")
    try:
        placeholders_in(message)
    except ValueError:
        entry.refuse("message", "has a bad placeholder; write {name}, or {{ and }} for braces")
    section = _read_section(entry.table("section")) if "section" in entry.content else None
    return Mistake(entry.text("kind", default=name), message, section)


def _read_section(section: _Table) -> Section:
    section.check_keys(required=["chapter"], optional=["heading"])
    chapter = section.content["chapter"]
    if type(chapter) is not int or chapter not in CHAPTERS:
        section.refuse("chapter", f"must be a number from {min(CHAPTERS)} to {max(CHAPTERS)}")
    return Section(chapter, section.text("heading"))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())
