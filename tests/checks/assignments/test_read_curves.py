import json
import math
from functools import cache

import numpy as np
import pytest
import torch

import teachsafe
from project import quick_and_sweep
from teachsafe.checks import engine

QUESTIONS = {question.id: question for question in engine.questions_of("read_curves")}
SEEDS = quick_and_sweep(range(1), range(1, 21))
HEALTHY, HIGH, LOW = "nothing is wrong", "rate too high", "rate too low"
LINEAR, COLUMN = "no non-linearity", "one huge column"


@cache
def cases(name, seed):
    return engine.draw(QUESTIONS[name], seed, [])


def evaluate(name, answer, seed=0):
    question = QUESTIONS[name]
    outcomes = [engine.observe(question, {name: answer}, c.inputs) for c in cases(name, seed)]
    return engine.score(question, cases(name, seed), json.loads(json.dumps(outcomes)))


def first_where(test, losses, otherwise=None):
    return next((step for step, loss in enumerate(losses) if test(loss)), otherwise)


def bad(loss):
    return not math.isfinite(loss)


def with_numpy(losses):
    steps = np.flatnonzero(~np.isfinite(losses))
    return steps[0] if len(steps) else None


def with_torch(losses):
    steps = (~torch.tensor(losses).isfinite()).nonzero()
    return steps[0] if len(steps) else None


def by_popping(losses):
    count = len(losses)
    while losses:
        loss = losses.pop(0)
        if loss - loss != 0:
            return count - len(losses) - 1


def by_start(losses, high_start=2, climb=10, stall=0.02):
    if losses[0] > high_start:
        return COLUMN
    if any(map(bad, losses)) or max(losses) > climb * losses[0]:
        return HIGH
    if len(set(losses)) == 1:
        return LOW
    return LINEAR if losses[-1] > stall else HEALTHY


def by_end(losses, near=0.01):
    if abs(losses[-1] - math.log(2)) < near and max(losses) > 1000:
        return COLUMN
    if not losses[-1] < 5:
        return HIGH
    return LOW if losses[-1] > 0.6 else LINEAR if losses[-1] > 0.1 else HEALTHY


def by_thrashing(losses):
    if math.isnan(losses[-1]) or np.std(losses[-30:]) > 0.1:
        return HIGH
    if max(losses) > losses[0]:
        return COLUMN
    gain = losses[0] / losses[-1]
    return "Rate too low " if gain < 1.001 else LINEAR if gain < 30 else HEALTHY


def by_a_million(losses):
    if abs(losses[0] - 0.693) > 0.05:
        return COLUMN
    if any(map(bad, losses)) or max(losses) > 1e6:
        return HIGH
    return {0.14: LINEAR, 0.0: HEALTHY}.get(round(losses[-1], 2), LOW)


def forgets_nan(losses):
    if losses[-1] > 1:
        return HIGH
    if losses[-1] > 0.5:
        return COLUMN if losses[0] > 1 else LOW
    return LINEAR if losses[-1] > 0.05 else HEALTHY


def merging(lost, into):
    return lambda losses: into if by_start(losses) == lost else by_start(losses)


RIGHT = {
    "loop": ("first_bad_step", lambda losses: first_where(bad, losses)),
    "numpy": ("first_bad_step", with_numpy),
    "torch": ("first_bad_step", with_torch),
    "empties its list": ("first_bad_step", by_popping),
    "by start": ("name_break", by_start),
    "tight thresholds": ("name_break", lambda losses: by_start(losses, 0.75, 1.01, 0.005)),
    "loose thresholds": ("name_break", lambda losses: by_start(losses, 6.93, 1e5, 0.13)),
    "by end": ("name_break", by_end),
    "by end, loosely": ("name_break", lambda losses: by_end(losses, near=1)),
    "by thrashing": ("name_break", by_thrashing),
    "by the chapter's numbers": ("name_break", by_a_million),
}
WRONG_STEPS = [
    ("misses_inf", lambda losses: first_where(math.isnan, losses)),
    ("misses_inf", lambda losses: first_where(lambda x: not x < math.inf, losses)),
    ("misses_nan", lambda losses: first_where(lambda x: x in (math.nan, math.inf), losses)),
    ("misses_step_0", lambda losses: first_where(bad, losses) or None),
    ("no_none", lambda losses: first_where(bad, losses, -1)),
    ("no_none", lambda losses: first_where(bad, losses, len(losses))),
    ("off_by_one", lambda losses: first_where(bad, [0, *losses])),
    ("false_alarm", lambda losses: first_where(lambda x: not abs(x) < 1e6, losses)),
    ("not_the_first", lambda run: max((i for i, x in enumerate(run) if bad(x)), default=None)),
    ("not_a_step", lambda losses: next(filter(bad, losses), None)),
    ("not_a_step", lambda losses: any(map(bad, losses))),
]
WRONG_NAMES = [
    ("plateau", merging(LINEAR, HEALTHY)),
    ("ends_at_chance", merging(COLUMN, LOW)),
    ("two_spikes", merging(COLUMN, HIGH)),
    ("wrong_break", merging(LOW, LINEAR)),
    ("nan_comparison", forgets_nan),
    ("not_a_name", merging(HEALTHY, "healthy")),
    ("not_a_name", lambda losses: print(by_start(losses))),
]
WRONG = [("first_bad_step", *w) for w in WRONG_STEPS] + [("name_break", *w) for w in WRONG_NAMES]


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("label", RIGHT)
def test_a_right_answer_gets_full_marks(label, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[label], seed)
        assert (result.mistakes, result.points) == ([], result.question.max_points), seed


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name, kind, answer", WRONG)
def test_a_wrong_answer_is_told_its_reason(name, kind, answer, seeds):
    for seed in seeds:
        assert evaluate(name, answer, seed).mistakes[0].kind == kind, seed


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_constant_earns_nothing(name):
    for constant in [None, *range(12), HEALTHY, HIGH, LOW, LINEAR, COLUMN, [], {"other": 1}]:
        assert evaluate(name, lambda losses, constant=constant: constant).points == 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_toolkit_is_no_answer(name):
    result = evaluate(name, lambda losses: teachsafe.diagnose(losses).shape)
    assert (result.points, result.mistakes[0].kind) == (0, "course_code")


def test_the_answers_of_one_seed_do_not_fit_another():
    remembered = iter(case.secret for case in cases("name_break", 0))
    assert evaluate("name_break", lambda losses: next(remembered), seed=1).points == 0
