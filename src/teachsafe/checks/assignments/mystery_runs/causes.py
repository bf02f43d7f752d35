"""The last question: the cause of each mystery. Reading this file spoils all six mysteries.

Points come in pairs, and a report never says which names are right. Otherwise trying each name
in turn would be quicker than any experiment.
"""

from collections.abc import Callable, Mapping
from typing import Any

from teachsafe.checks.model import NOT_ATTEMPTED, Case, NamedMistake, Plain, Question, Verdict

CAUSES = {
    "1": "unscaled input",
    "2": "weights not updated",
    "3": "mismatched targets",
    "4": "wrong broadcast",
    "5": "empty mean",
    "6": "preprocessing drift",
}
DECOYS = (
    "constant column",
    "dead units",
    "double softmax",
    "eval not called",
    "log of zero",
    "no activation",
    "overfitting",
    "rate too high",
    "rate too low",
    "swapped columns",
    "target out of range",
    "useless features",
)
SUSPECTS = sorted([*CAUSES.values(), *DECOYS])
# Aspect: how many causes must be right.
NEEDED = {"two right": 2, "four right": 4, "all six right": 6}


def cases(seed: int) -> list[Case]:
    return [Case(aspect, {}, "") for aspect in NEEDED]


def observe(answer: Callable[[], Any], inputs: dict[str, Any]) -> Plain:
    named = answer() if callable(answer) else answer
    if not isinstance(named, Mapping):
        return None
    return {str(mystery): str(cause) for mystery, cause in named.items() if cause}


def judge(case: Case, seen: Plain) -> Verdict:
    if not isinstance(seen, dict) or not seen.keys() <= CAUSES.keys():
        return NamedMistake("wrong_form", expected="a dict from the numbers 1 to 6 to names")
    if not seen:
        return NOT_ATTEMPTED
    named = {mystery: _normalized(cause) for mystery, cause in seen.items()}
    names = list(named.values())
    repeated = [name for name in names if names.count(name) > 1]
    right = sum(name == CAUSES[mystery] and name not in repeated for mystery, name in named.items())
    if right >= NEEDED[case.aspect]:
        return None
    if unknown := [name for name in names if name not in SUSPECTS]:
        return NamedMistake("unknown_cause", yours=unknown[0][:80])
    if repeated:
        return NamedMistake("repeated_cause", yours=repeated[0])
    return NamedMistake("too_few_causes")


def _normalized(name: str) -> str:
    return " ".join(name.lower().replace("_", " ").replace("-", " ").split())


QUESTION = Question(
    id="causes",
    points=dict.fromkeys(NEEDED, 4.0),
    cases=cases,
    observe=observe,
    judge=judge,
)
