import json
from functools import cache

import pytest
from checkpoints_answers import RIGHT, WRONG, edit, namespace

from project import quick_and_sweep
from teachsafe.checks import engine, report

QUESTIONS = {question.id: question for question in engine.questions_of("checkpoints")}
SEEDS = quick_and_sweep([0], range(1, 21))
# `make quick` tries the first answer for each kind of mistake of each question.
FIRST_OF_KIND = {(each[0][0], each[1]): each for each in reversed(WRONG)}.values()
WRONG_PARAMS = [
    pytest.param(*each, id=each[1], marks=[] if each in FIRST_OF_KIND else pytest.mark.slow)
    for each in WRONG
]


@cache
def cases(name, seed):
    return engine.draw(QUESTIONS[name], seed, [])


def evaluate(name, source, seed=0):
    question, answer, drawn = QUESTIONS[name], namespace(source), cases(name, seed)
    return engine.score(
        question, drawn, [engine.observe(question, answer, c.inputs) for c in drawn]
    )


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_answer_gets_full_marks(name, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[name], seed)
        assert (result.mistakes, result.points) == ([], 10), seed


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("answer, kind, points", WRONG_PARAMS)
def test_a_wrong_answer_is_told_its_reason(answer, kind, points, seeds):
    for seed in seeds:
        result = evaluate(*answer, seed)
        assert (result.mistakes[0].kind, result.points) == (kind, points), seed
        assert "chapter 4" in report.as_text(result)


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize(
    "body", ["pass", "return []", "raise ValueError(1)", "raise RuntimeError(1)"]
)
def test_a_constant_answer_scores_nothing(name, body):
    result = evaluate(name, f"def {name}(*args, **keywords): {body}")
    assert result.attempted and result.points == 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_not_attempted_differs_from_wrong(name):
    assert not evaluate(
        name, f"def {name}(*args, **keywords): raise NotImplementedError()"
    ).attempted


@pytest.mark.parametrize("name", QUESTIONS)
def test_scan_is_no_answer(name):
    result = evaluate(name, f"def {name}(*args, **keywords): teachsafe.scan('.')")
    assert (result.points, result.mistakes[0].kind) == (0, "course_code")


def test_an_endless_retry_is_stopped():
    source = """
def recover(train, paths, attempts=3):
    while True:
        try:
            return train({})
        except Exception:
            pass
"""
    assert evaluate("recover", source).points == 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_outcomes_survive_json_and_do_not_fit_another_seed(name):
    question, answer = QUESTIONS[name], namespace(edit(name)[1])
    cases = engine.draw(question, 0, [])
    outcomes = json.loads(json.dumps([engine.observe(question, answer, c.inputs) for c in cases]))
    assert engine.score(question, cases, outcomes).points == 10
    assert engine.score(question, engine.draw(question, 1, []), outcomes).points == 0
    for forged in (None, True, [], {}, [{}] * 3, {"paths": 1, "calls": 1}):
        assert engine.score(question, cases, [{"value": forged}] * len(cases)).points == 0
