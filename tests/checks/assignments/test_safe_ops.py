import importlib
import json

import pytest
import torch
from safe_ops_answers import RIGHT, WRONG, namespace

import teachsafe
from project import quick_and_sweep
from teachsafe.checks import engine

QUESTIONS = {question.id: question for question in engine.questions_of("safe_ops")}
SEEDS = [
    *quick_and_sweep([0], range(3, 103)),
    pytest.param([1, 2], marks=pytest.mark.slow, id="more"),
]


def evaluate(name, body, seed=0):
    return engine.evaluate(QUESTIONS[name], namespace(name, body), seed)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_answer_gets_full_marks(name, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[name], seed)
        assert (result.mistakes, result.points) == ([], 10), seed


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_answer_is_told_its_reason(name, seeds):
    answer, kind, costs = WRONG[name]
    for seed in seeds:
        result = evaluate(*answer, seed)
        assert result.points < 10, seed
        assert result.mistakes[0].kind == kind, (seed, result.mistakes[0])
        assert result.mistakes[0].section.chapter == 3
        if costs:
            assert {aspect.name for aspect in result.aspects if aspect.mistake} == costs, seed


@pytest.mark.parametrize(
    "name, body",
    [
        ("masked_mean", "return values.nan_to_num(0, 0, 0).sum(dim) * 0"),
        ("normalize", "return torch.zeros_like(x)"),
        ("normalize", "return x * 0"),
        ("group_mean", "return values.new_zeros(size, values.shape[1])"),
    ],
)
def test_zeros_score_nothing(name, body):
    for seed in range(3):
        result = evaluate(name, body, seed)
        assert (result.points, result.mistakes[0].kind) == (0, "all_zeros")


@pytest.mark.parametrize("name", QUESTIONS)
def test_not_attempted_differs_from_wrong(name):
    assert not evaluate(name, "raise NotImplementedError()").attempted
    assert not engine.evaluate(QUESTIONS[name], {}, 0).attempted
    assert evaluate(name, "raise NotImplementedError('no kernel for Half')").attempted
    assert evaluate(name, "raise SystemExit").points == 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_toolkit_is_no_answer_however_it_was_imported(name):
    module = importlib.import_module("teachsafe.toolkit.safe_ops")
    for function in (getattr(teachsafe, name), getattr(importlib.reload(module), name)):
        result = engine.evaluate(QUESTIONS[name], {name: function}, 0)
        assert (result.points, result.mistakes[0].kind) == (0, "course_code")
    assert teachsafe.normalize(torch.ones(2)).tolist() == [0, 0]


@pytest.mark.parametrize("name", ["masked plain", "normalize plain", "group plain"])
def test_outcomes_survive_json_and_do_not_fit_another_seed(name):
    question, answer = QUESTIONS[RIGHT[name][0]], namespace(*RIGHT[name])
    cases = engine.draw(question, 0, [])
    outcomes = json.loads(json.dumps([engine.observe(question, answer, c.inputs) for c in cases]))
    assert engine.score(question, cases, outcomes).points == 10
    assert engine.score(question, engine.draw(question, 1, []), outcomes).points == 0


@pytest.mark.parametrize(
    "forged", [None, True, "value", {}, {"value": 10}, {"value": {"shape": 1}}]
)
def test_forged_outcomes_earn_nothing(forged):
    question = QUESTIONS["normalize"]
    cases = engine.draw(question, 0, [])
    assert engine.score(question, cases, [forged] * len(cases)).points == 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_gpu_cases_cover_four_dtypes_with_gradients(name):
    cases = engine.draw(QUESTIONS[name], 0, ["cuda"])
    seen = {
        (case.inputs["device"], case.inputs["dtype"])
        for case in cases
        if case.on_gpu and case.inputs["upstream"] is not None
    }
    assert seen == {("cuda", dtype) for dtype in ("float64", "float32", "float16", "bfloat16")}
