import copy
import json
import pickle
import random

import numpy as np
import pytest
import torch
from sanity_tests_answers import OVERFITS, REPEATS, RIGHT, SURVIVES, WRONG, namespace

from teachsafe.checks import engine
from teachsafe.checks.assignments.sanity_tests import overfits_ten_rows
from teachsafe.checks.assignments.sanity_tests.pipelines import Pipeline

QUESTIONS = {question.id: question for question in engine.questions_of("sanity_tests")}
on_seeds = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 20))]
)


def evaluate(name, body, seed=0):
    return engine.evaluate(QUESTIONS[name], namespace(name, body), seed)


def mixed_cases(name, seed):
    """The cases that every aspect must pass, whatever else it holds."""
    return [case for case in QUESTIONS[name].cases(seed) if case.after is None]


def param(label, answer, *more):
    """An answer takes thousands of steps for ten rows, and hundreds for degenerate batches."""
    marks = [] if answer[0] == REPEATS else [pytest.mark.slow]
    return pytest.param(answer, *more, id=label, marks=marks)


@on_seeds
@pytest.mark.parametrize("answer", [param(label, RIGHT[label]) for label in RIGHT])
def test_a_right_answer_gets_full_marks(answer, seed):
    result = evaluate(*answer, seed)
    assert (result.mistakes, result.points) == ([], 10)


@on_seeds
@pytest.mark.parametrize("answer, kind, points", [param(label, *WRONG[label]) for label in WRONG])
def test_a_wrong_answer_is_told_its_reason(answer, kind, points, seed):
    result = evaluate(*answer, seed)
    assert (result.points, [mistake.kind for mistake in result.mistakes][:1]) == (points, [kind])


def test_a_copy_of_a_run_trains_a_model_of_its_own():
    def compare(pipeline):
        X, y, run = pipeline.X[:10], pipeline.y[:10], pipeline.start(0)
        run.step(X, y)
        twin, before = copy.deepcopy(run), copy.deepcopy(run.model.state_dict())
        twin_losses = [twin.step(X, y) for _ in range(3)]
        torch.testing.assert_close(run.model.state_dict(), before, rtol=0, atol=0)
        assert not torch.equal(twin.model[0].weight, run.model[0].weight)
        return twin_losses == [run.step(X, y) for _ in range(3)]

    question = QUESTIONS[SURVIVES]
    seen = question.observe(compare, question.cases(0)[0].inputs)
    assert {(noted["verdict"], noted["steps"]) for noted in seen} == {(True, 4)}


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize("verdict", [True, False])
def test_a_constant_verdict_scores_nothing(name, verdict):
    idle = evaluate(name, f"return {verdict}")
    assert (idle.points, idle.mistakes[0].kind) == (0, "not_run")
    busy = "pipeline.start(0).step(pipeline.X[:9], pipeline.y[:9])\n" + "pipeline.train(0)\n" * 2
    assert evaluate(name, f"{busy}return {verdict}").points == 0


@pytest.mark.parametrize("name", QUESTIONS)
def test_not_attempted_differs_from_wrong(name):
    assert not evaluate(name, "raise NotImplementedError()").attempted
    assert evaluate(name, "pass").mistakes[0].kind == "not_a_verdict"


@pytest.mark.parametrize("name", QUESTIONS)
def test_looking_at_a_pipeline_does_not_tell_whether_it_is_sound(name):
    def appearance(pipeline):
        run = pipeline.start(0)
        functions = [pipeline.start, pipeline.train, run.step, run.predict]
        looks.append(
            repr([type(pipeline), dir(pipeline), dir(run), pipeline.X.shape, pipeline.y.dtype])
            + repr([(each.__qualname__, each.__doc__, *vars(each)) for each in functions])
            + repr([run.model, dir(run.model), run.model.training])
            + repr([each.requires_grad for each in run.model.parameters()])
        )

    question = QUESTIONS[name]
    for case in mixed_cases(name, 0):
        looks = []
        question.observe(appearance, case.inputs)
        by_truth = {True: set(), False: set()}
        for look, (_, trial) in zip(looks, case.secret, strict=True):
            by_truth[trial.sound].add(look)
        assert by_truth[True] == by_truth[False] != set(), case.aspect


@pytest.mark.parametrize("name", QUESTIONS)
def test_no_position_is_always_sound_or_always_broken(name):
    for draws in zip(*(mixed_cases(name, seed) for seed in range(60)), strict=True):
        for position in zip(*(case.secret for case in draws), strict=True):
            assert {trial.sound for _, trial in position} == {True, False}


@pytest.mark.parametrize("name", ["flat snapshots", "fresh runs"])
def test_cases_survive_pickle_and_outcomes_survive_json(name):
    question, answer = QUESTIONS[RIGHT[name][0]], namespace(*RIGHT[name])
    cases = engine.draw(question, 0, [])
    inputs = pickle.loads(pickle.dumps([case.inputs for case in cases]))
    outcomes = json.loads(json.dumps([engine.observe(question, answer, each) for each in inputs]))
    assert engine.score(question, cases, outcomes).points == 10
    assert engine.score(question, engine.draw(question, 1, []), outcomes).points < 5


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize("value", [None, True, [], "sound", [True] * 5, [{"verdict": True}] * 5])
def test_forged_outcomes_earn_nothing(name, value):
    cases = engine.draw(QUESTIONS[name], 0, [])
    assert engine.score(QUESTIONS[name], cases, [{"value": value}] * len(cases)).points == 0


def test_a_check_leaves_the_learners_generators_alone():
    def draws(between):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        between()
        return random.random(), np.random.rand(), torch.rand(1).item()

    assert draws(lambda: evaluate(*RIGHT["flat snapshots"])) == draws(lambda: None)


def test_every_question_has_right_and_wrong_answers():
    for name in (OVERFITS, REPEATS, SURVIVES):
        assert sum(answer[0] == name for answer in RIGHT.values()) >= 2
        assert sum(answer[0] == name for answer, *_ in WRONG.values()) >= 4


@pytest.mark.full
def test_no_pipeline_is_close_to_the_limits_of_the_ten_row_test():
    trials = [trial for aspect in overfits_ten_rows.TRIALS.values() for trial in aspect]
    for trial in {(each.design, each.habit): each for each in trials}.values():
        for seed in range(30):
            pipeline = Pipeline(trial.recipe(seed))
            run, rows = pipeline.start(seed), torch.randperm(len(pipeline.y))[:10]
            X, y = pipeline.X[rows], pipeline.y[rows]
            losses = [run.step(X, y) for _ in range(200)]
            if y.is_floating_point():
                error = ((run.predict(X) - y).square().mean() / y.var()).item()
            else:
                error = float((run.predict(X) != y).any())
            left = losses[-1] / losses[0]
            if trial.sound:  # The exercise promises that none ends between 3% and 8%.
                assert left < 0.03 and error < 0.03, (trial, seed, left, error)
            else:
                assert not (left < 0.08 and error < 0.08), (trial, seed, left, error)
