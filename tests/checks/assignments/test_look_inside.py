import json
import pickle
import re
from dataclasses import replace

import nbformat
import pytest
import torch
from look_inside_answers import IDLE, RIGHT, WRONG, namespace
from torch import nn

from project import ROOT, one_of_each_kind, quick_and_sweep
from teachsafe.checks import engine
from teachsafe.checks.assignments.look_inside import snapshots
from teachsafe.checks.assignments.look_inside.training_setups import Setup
from teachsafe.lab.models import seeded

QUESTIONS = {question.id: question for question in engine.questions_of("look_inside")}
SEEDS = quick_and_sweep(range(1), range(1, 21))


def evaluate(name, source, seed=0):
    return engine.evaluate(QUESTIONS[name], namespace(source), seed)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_answer_gets_full_marks(name, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[name], seed)
        assert (result.mistakes, result.points) == ([], 10), seed


def narrowed(question, aspects):
    """The question with only the cases of these aspects, and those that they depend on."""

    def cases(seed):
        drawn = question.cases(seed)
        needed = {each for case in drawn if case.aspect in aspects for each in (case, case.after)}
        return [case for case in drawn if case in needed]

    return replace(question, cases=cases)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", one_of_each_kind(WRONG, pytest.mark.slow))
def test_a_wrong_answer_is_told_its_reason(name, seeds):
    (question_id, source), kind, costs = WRONG[name]
    question = QUESTIONS[question_id]
    # These two questions are slow, so only the sweep shows that the other aspects are kept.
    if len(seeds) == 1 and question_id in ("repair_initialization", "range_test"):
        question = narrowed(question, costs)
    for seed in seeds:
        result = engine.evaluate(question, namespace(source), seed)
        lost = {aspect.name for aspect in result.aspects if aspect.mistake}
        assert lost == costs, (seed, result.mistakes)
        assert result.mistakes[0].kind == kind, (seed, result.mistakes[0])
    assert not any(snapshots.GLOBAL_HOOKS)


@pytest.mark.parametrize("name", IDLE)
def test_an_answer_that_does_no_work_scores_nothing(name):
    answer, kind = IDLE[name]
    result = evaluate(*answer)
    assert (result.points, result.mistakes[0].kind) == (0, kind)


def test_every_named_mistake_can_be_made():
    named = {name for question in QUESTIONS.values() for name in question.mistakes}
    assert {entry[1] for entry in [*WRONG.values(), *IDLE.values()]} == named


def test_examine_is_not_an_answer():
    source = "import teachsafe\ndef layer_statistics(m, x): teachsafe.examine(m, None, None)"
    assert evaluate("layer_statistics", source).mistakes[0].kind == "course_code"


@pytest.mark.parametrize("name", ["statistics plain", "repair plain", "sweep plain"])
def test_outcomes_survive_json_and_do_not_fit_another_seed(name):
    question, answer = QUESTIONS[RIGHT[name][0]], namespace(RIGHT[name][1])
    cases = engine.draw(question, 0, [])
    inputs = pickle.loads(pickle.dumps([case.inputs for case in cases]))
    random_state = torch.get_rng_state()
    outcomes = json.loads(json.dumps([engine.observe(question, answer, each) for each in inputs]))
    assert engine.score(question, cases, outcomes).points == 10
    assert engine.score(question, engine.draw(question, 1, []), outcomes).points < 10
    assert torch.get_rng_state().equal(random_state)


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize("value", [None, True, {}, {"rows": "x"}, {"updates": 3}, {"before": {}}])
def test_malformed_outcomes_earn_nothing(name, value):
    cases = engine.draw(QUESTIONS[name], 0, [])
    assert engine.score(QUESTIONS[name], cases, [{"value": value}] * len(cases)).points == 0


@pytest.fixture(scope="module")
def cells():
    notebook = nbformat.read(ROOT / "solutions/look_inside/look_inside.ipynb", 4)
    return {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}


def test_the_examples_in_the_text_are_true(cells):
    names = namespace("\n".join(cells[name] for name in QUESTIONS))
    outputs = torch.tensor([[0.0, 1], [0, 2], [0, 3]])
    (row,) = names["layer_statistics"](nn.Identity(), outputs)
    assert row == {"name": "", "mean": 1, "signal": 0.5, "dead": 0.5}

    setup = Setup("new SGD", seed=0)
    compute_loss = setup.scripted_loss([2, 0.5, 2, 2.5, 1])
    pairs = names["range_test"](setup.model, setup.optimizer, compute_loss, 0.001, 10, 5)
    assert pairs == [pytest.approx(pair) for pair in [(0.001, 2), (0.01, 0.5), (0.1, 2)]]


def test_the_cells_for_trying_an_answer_print_what_their_comments_say(cells, capsys):
    with seeded(0):
        namespace("\n".join(text for name, text in cells.items() if not name.startswith("test_")))
    printed = capsys.readouterr().out
    signals = [float(each) for each in re.findall(r"signal (\S+)", printed)]
    assert len(signals) == 12 and signals[5] < 1e-5
    assert all(0.5 < signal < 2 for signal in signals[6:])
    broken, repaired = map(float, re.findall(r"last loss (\S+)", printed))
    assert abs(broken - 1.39) < 0.1 and repaired < 1
