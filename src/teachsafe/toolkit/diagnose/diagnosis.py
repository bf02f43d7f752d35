"""The result of `diagnose`, and its report."""

import textwrap
from dataclasses import dataclass, field

from teachsafe.toolkit.diagnose.advice import PATTERNS
from teachsafe.toolkit.diagnose.curves import Log
from teachsafe.toolkit.diagnose.rules import find_pattern
from teachsafe.toolkit.diagnose.rules.excursions import Excursion
from teachsafe.toolkit.diagnose.rules.run import Run
from teachsafe.toolkit.diagnose.rules.spike_evidence import summarize_spikes

REPORT_WIDTH = 78


@dataclass(frozen=True)
class Spike:
    """A sudden rise of the training loss."""

    step: int | float  # Where it peaks, as the log counts. An epoch may be a fraction.
    value: float  # The loss there, which is finite.
    recovered: bool  # Whether the loss gets back to about its level before.


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The shape of a run's losses, and what to do about it. Print it for a report."""

    shape: str  # healthy, nonfinite, unstable, flat, overfitting or unclear.
    summary: str
    evidence: list[str]
    causes: list[str]
    experiment: str
    chapter: int
    reading: str  # The section of that chapter, with its address if that is known.
    spikes: list[Spike] = field(default_factory=list)  # In order of step.

    def __repr__(self) -> str:
        return as_text(paragraphs(self))


def diagnose_log(log: Log) -> Diagnosis:
    """Finds the pattern of a log, and adds the advice for that pattern."""
    run = Run(log)
    match = find_pattern(run)
    advice = PATTERNS[match.pattern]
    return Diagnosis(
        shape=advice.shape,
        summary=f"{advice.summary} {summarize_spikes(run)}".rstrip(),
        evidence=match.evidence + log.notes,
        causes=list(advice.causes),
        experiment=advice.experiment,
        chapter=advice.section.chapter,
        reading=str(advice.section),
        spikes=[_as_spike(excursion) for excursion in run.excursions],
    )


def paragraphs(diagnosis: Diagnosis, log: Log | None = None) -> dict[str, list[str]]:
    """Returns the report, as lines that may each have a list under them."""
    parts = {f"{diagnosis.shape}: {diagnosis.summary}": [], "Evidence": diagnosis.evidence}
    if diagnosis.causes:
        parts["Likely causes"] = diagnosis.causes
    parts["Next experiment"] = [diagnosis.experiment]
    parts[f"Read {diagnosis.reading}."] = []
    if log:
        parts["Columns used"] = columns_used(log)
    return parts


def as_text(parts: dict[str, list[str]]) -> str:
    """Lays out the result of `paragraphs` for a terminal."""
    return "\n\n".join(
        "\n".join([_wrap(line), *(_wrap(item, "- ") for item in items)])
        for line, items in parts.items()
    )


def _as_spike(excursion: Excursion) -> Spike:
    peak = excursion.peak
    step = int(peak.step) if peak.step.is_integer() else peak.step
    return Spike(step, peak.value, excursion.recovered)


def columns_used(log: Log) -> list[str]:
    """Says which columns were read as the losses and the steps."""
    losses = [
        f"{role}: {curve.name} ({len(curve)} values)"
        for role, curve in [("train", log.train), ("validation", log.validation)]
        if len(curve)
    ]
    return [*losses, f"step: {log.columns['step'] or 'the order of the rows'}"]


def _wrap(text: str, bullet: str = "") -> str:
    # A column's name may hold anything, and a terminal obeys control characters.
    text = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.fill(
        text,
        REPORT_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
