"""Compares a test's verdicts with the truth, which only the judge holds."""

from teachsafe.checks.assignments.sanity_tests.runs import REFUSAL
from teachsafe.checks.assignments.sanity_tests.trials import Trial
from teachsafe.checks.model import Case, NamedMistake, Plain, Verdict

# Each trial, with what `observe` noted about the test on that pipeline.
Notes = list[tuple[Trial, Plain]]


def notes_by_trial(case: Case, seen: Plain) -> Notes:
    """Undoes the shuffle, so that the plainest mistake is the one that is reported."""
    by_place = {
        place: (trial, noted) for (place, trial), noted in zip(case.secret, seen, strict=True)
    }
    return [by_place[place] for place in sorted(by_place)]


def misjudged(notes: Notes) -> Notes:
    """The sound pipelines that the test failed, and the broken ones that it passed."""
    return [(trial, noted) for trial, noted in notes if noted["verdict"] is (not trial.sound)]


def showing_verdicts(mistake: NamedMistake, trial: Trial) -> NamedMistake:
    """The mistake, with the wrong verdict on this pipeline beside the right one."""
    return mistake.showing(yours=str(not trial.sound), expected=str(trial.sound))


def judge_verdicts(
    notes: Notes, counter: str, at_least: int, if_not_run: NamedMistake
) -> NamedMistake | None:
    """The first fault among the verdicts.

    A verdict on a sound pipeline is a guess unless the test ran that pipeline, which it did if
    the noted `counter` is `at_least` this high.
    """
    for _, noted in notes:
        if not isinstance(noted["verdict"], bool):
            return NamedMistake("not_a_verdict", yours=str(noted["verdict"])[:80])
    if not all(noted[counter] >= at_least for trial, noted in notes if trial.sound):
        return if_not_run
    if wrong := misjudged(notes):
        trial, noted = wrong[0]
        if trial.sound and noted["error"]:
            return NamedMistake("malformed_batch", yours=str(noted["error"]))
        return showing_verdicts(trial.if_misjudged, trial)
    return None


def explain_error(case: Case, error: str) -> Verdict:
    """Names the mistake behind an exception that left the test."""
    if error.startswith("AssertionError"):
        return NamedMistake("asserts", yours=error)
    if "more than 1 value per channel" in error or REFUSAL in error:
        return NamedMistake("crash_not_caught", yours=error)
    if "NoneType" in error and any(trial.design == "frozen bias" for _, trial in case.secret):
        return NamedMistake("gradient_none", yours=error)
    return None
