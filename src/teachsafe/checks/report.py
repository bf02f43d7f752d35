"""Shows a question's result as HTML or text, for `check()` and for feedback pages."""

from dataclasses import dataclass

from markupsafe import Markup

from teachsafe.checks.devices import describe
from teachsafe.checks.model import AspectResult, Mistake, Result
from teachsafe.core.templates import render_html

STYLE = render_html("checks/templates/style.html.jinja")


def as_html(result: Result, hints: bool = True, points: bool = True) -> Markup:
    """The report as a fragment that needs STYLE. All that came from the answer is escaped.

    Without `points` it only says what passed and what failed.
    """
    return render_html(
        "checks/templates/report.html.jinja",
        result=result,
        headline=_headline(result) if points else "What the automatic checks found",
        aspect_lines=_aspect_lines(result, points),
        devices=describe(result.devices),
        show_hints=hints,
    )


def as_text(result: Result) -> str:
    """The report as plain text, without the hints."""
    if not result.attempted:
        return _headline(result)
    lines = [_headline(result)]
    for each in _aspect_lines(result):
        lines.append(f"  {each.status}")
        if each.mistake:
            details = [each.mistake.message, each.aspect.shown]
            details += [f"{label}: {value}" for label, value in each.comparison]
            details.append(f"Read {each.mistake.section}.")
            lines += [f"    {line}" for detail in details for line in detail.splitlines()]
    lines.append(f"  Devices: {describe(result.devices)}")
    return "\n".join(lines)


def _headline(result: Result) -> str:
    name, max_points = result.question.id, result.question.max_points
    if not result.attempted:
        return f"{name}: not attempted (0 of {max_points:g} points)"
    verdict = "not right yet" if result.mistakes else "correct"
    return f"{name}: {verdict} ({result.points:g} of {max_points:g} points)"


@dataclass(frozen=True)
class _AspectLine:
    """What a report says about one aspect."""

    aspect: AspectResult
    mistake: Mistake | None  # The aspect's own, unless an earlier line has explained it.
    shows_points: bool

    @property
    def status(self) -> str:
        aspect = self.aspect
        if aspect.mistake:
            verdict = "failed" if self.mistake else "failed, as above"
        else:
            verdict = "passed, leaving out what fails elsewhere" if aspect.excused else "passed"
        points = f" ({aspect.points:g} of {aspect.max_points:g})" if self.shows_points else ""
        return f"{aspect.name}: {verdict}{points}"

    @property
    def comparison(self) -> list[tuple[str, str]]:
        if self.mistake is None:
            return []
        pairs = [("Yours", self.mistake.yours), ("Expected", self.mistake.expected)]
        return [(label, value) for label, value in pairs if value]


def _aspect_lines(result: Result, points: bool = True) -> list[_AspectLine]:
    explained: set[str] = set()
    lines = []
    for aspect in result.aspects:
        if aspect.mistake and aspect.mistake.message not in explained:
            explained.add(aspect.mistake.message)
            lines.append(_AspectLine(aspect, aspect.mistake, points))
        else:
            lines.append(_AspectLine(aspect, None, points))
    return lines
