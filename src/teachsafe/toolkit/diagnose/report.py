"""The whole answer for a file or a folder: its runs, the one described, and a comparison."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from teachsafe.toolkit.diagnose.comparison import Comparison, compare
from teachsafe.toolkit.diagnose.curves import Log
from teachsafe.toolkit.diagnose.diagnosis import Diagnosis, diagnose_log, paragraphs
from teachsafe.toolkit.diagnose.logs import ChoiceNeeded, listing, read_runs
from teachsafe.toolkit.diagnose.rules.run import FEWEST_VALUES

WORST_FIRST = ["nonfinite", "unstable", "flat", "overfitting", "unclear", "healthy"]
OUT_OF_MEMORY = (
    "there is not enough memory for this log; close other programs, or give a shorter part of it."
)


@dataclass(frozen=True)
class NamedRun:
    """One run of a log, and its diagnosis."""

    name: str
    log: Log
    diagnosis: Diagnosis

    @property
    def is_false_start(self) -> bool:
        """Whether it stopped before it could show a shape."""
        return self.diagnosis.shape == "unclear" and len(self.log.train) < FEWEST_VALUES

    @property
    def soundness(self) -> int:
        """Is 0 for the worst shape."""
        return WORST_FIRST.index(self.diagnosis.shape)


@dataclass(frozen=True)
class Report:
    """What `teachsafe diagnose` prints, and a notebook shows."""

    runs: list[NamedRun]
    described: NamedRun
    was_chosen: bool  # By the user, and not for looking worst.
    good_run: NamedRun | None = None
    comparison: Comparison | None = None

    def paragraphs(self, how_to_choose: str) -> dict[str, list[str]]:
        """Returns the text, as lines that may each have a list under them."""
        parts = paragraphs(self.described.diagnosis, self.described.log) | self.compared()
        if len(self.runs) == 1 or self.was_chosen:
            return parts
        heading = (
            f"The log holds {len(self.runs)} runs. This report describes {self.described.name!r}, "
            f"{self._why_described()}. Choose another with {how_to_choose}."
        )
        return {heading: [f"{run.name}: {run.diagnosis.shape}" for run in self.runs], **parts}

    def compared(self) -> dict[str, list[str]]:
        """Returns the paragraph on the good run, or nothing if there is none."""
        if not (self.good_run and self.comparison):
            return {}
        good_name, good_shape = self.good_run.name, self.good_run.diagnosis.shape
        doubt = [] if good_shape == "healthy" else [f"The good run's shape is {good_shape}."]
        return {f"Compared with {good_name}": self.comparison.evidence + doubt}

    def as_json(self) -> dict[str, Any]:
        """Returns the result of `--json`."""
        result = {
            **asdict(self.described.diagnosis),
            "columns": self.described.log.columns,
            "run": self.described.name,
            "runs": {run.name: run.diagnosis.shape for run in self.runs},
        }
        if self.good_run and self.comparison:
            result["against"] = {
                "run": self.good_run.name,
                "shape": self.good_run.diagnosis.shape,
                "step": self.comparison.step,
                "evidence": self.comparison.evidence,
            }
        return result

    def _why_described(self) -> str:
        shapes = {run.diagnosis.shape for run in self.runs}
        return "which looks worst" if len(shapes) > 1 else "as none looks worse"


def report_on(
    path: Path,
    train: str | None = None,
    validation: str | None = None,
    step: str | None = None,
    run: str | None = None,
    against: Path | None = None,
) -> Report:
    """Diagnoses every run in `path`, and describes `run`, or else the one that looks worst."""
    runs = _diagnosed(read_runs(path, train, validation, step))
    described = _pick(runs, min) if run is None else _named(runs, run, path)
    if against is None:
        return Report(runs, described, was_chosen=run is not None)
    try:
        good_runs = _diagnosed(read_runs(against, train, validation, step))
    except ChoiceNeeded:  # The good run may call its columns something else.
        good_runs = _diagnosed(read_runs(against))
    if against.samefile(path):
        good_runs = [each for each in good_runs if each.name != described.name] or good_runs
    good_run = _pick(good_runs, max)
    name = against.name or str(against)
    name = name if good_run.name == name else f"{name}, {good_run.name}"
    good_run = NamedRun(name, good_run.log, good_run.diagnosis)
    return Report(runs, described, run is not None, good_run, compare(described.log, good_run.log))


def _diagnosed(logs: dict[str, Log]) -> list[NamedRun]:
    return [NamedRun(name, log, diagnose_log(log)) for name, log in logs.items()]


def _pick(runs: list[NamedRun], extreme: Callable[..., NamedRun]) -> NamedRun:
    """Of runs that look alike, the last is mostly the newest."""
    whole_runs = [run for run in runs if not run.is_false_start] or runs
    return extreme(reversed(whole_runs), key=lambda run: run.soundness)


def _named(runs: list[NamedRun], name: str, path: Path) -> NamedRun:
    """Takes the exact name, or else its end: "2" for "run 2", "version_0" for its whole path."""
    endings = tuple(f"{mark}{name.lower()}" for mark in " /")
    exact = [run for run in runs if run.name == name]
    similar = [run for run in runs if f" {run.name.lower()}".endswith(endings)]
    if len(exact or similar) != 1:
        known = [run.name for run in runs]
        problem = f"{path} has no single run called {name!r} (it has {listing(known)})"
        raise ChoiceNeeded(problem, "run", known)
    return (exact or similar)[0]
