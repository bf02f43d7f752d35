import importlib
import json
from functools import lru_cache

import pytest
import torch
from safe_ops_answers import BASE, RIGHT, RIGHT_IN_A_CORNER, WRONG, WRONG_IN_A_CORNER, namespace

import teachsafe
from project import quick_and_sweep
from teachsafe.checks import devices, engine, report

QUESTIONS = {question.id: question for question in engine.questions_of("safe_ops")}
SEEDS = [
    *quick_and_sweep([0], range(3, 23)),
    pytest.param([1, 2], marks=pytest.mark.slow, id="more"),
    pytest.param(range(23, 103), marks=pytest.mark.full, id="rest"),
]


@lru_cache(maxsize=64)
def cases_of(name, seed):
    return engine.draw(QUESTIONS[name], seed, devices.gpus_present())


def evaluate(name, body, seed=0):
    question, cases = QUESTIONS[name], cases_of(name, seed)
    outcomes = engine.observe_cases(question, namespace(name, body), [c.inputs for c in cases])
    return engine.score(question, cases, list(outcomes))


def each_of(answers):
    corners = RIGHT_IN_A_CORNER | WRONG_IN_A_CORNER
    names = [pytest.param(name, marks=[pytest.mark.slow] * (name in corners)) for name in answers]
    return pytest.mark.parametrize("name", names)


@pytest.mark.parametrize("seeds", SEEDS)
@each_of(RIGHT)
def test_a_right_answer_gets_full_marks(name, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[name], seed)
        assert (result.mistakes, result.points) == ([], 10), seed


@pytest.mark.parametrize("seeds", SEEDS)
@each_of(WRONG)
def test_a_wrong_answer_is_told_its_reason_and_gets_one_score(name, seeds):
    answer, kind, costs = WRONG[name]
    scores = set()
    for seed in seeds:
        result = evaluate(*answer, seed)
        scores.add(result.points)
        assert result.points < 10, seed
        assert kind in (None, result.mistakes[0].kind), (seed, result.mistakes[0])
        assert result.mistakes[0].section.chapter == 3
        if costs:
            assert {aspect.name for aspect in result.aspects if aspect.mistake} == costs, seed
    assert len(scores) == 1


@pytest.mark.parametrize(
    "body",
    [
        "return (values * mask).sum(dim) / mask.sum(dim)",
        "return (values * mask).sum() / mask.sum()",
        "return values[mask].mean()",
    ],
)
def test_the_naive_masked_mean_hears_about_zero_over_zero_in_its_first_report(body):
    assert "you compute 0/0" in report.as_text(evaluate("masked_mean", body))


def test_a_misspelt_name_in_a_branch_is_not_taken_for_a_mistake_about_masks():
    body = BASE["masked_mean"].replace("m = ", "if mask.dtype != torch.bool:\n    maks\nm = ", 1)
    (mistake,) = evaluate("masked_mean", body).mistakes
    assert mistake.kind == "raises" and "\nIn masked_mean, line " in mistake.yours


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
