import copy
import json
import pickle

import pandas as pd
import pytest
from ship_it_answers import IDLE, RIGHT, WRONG, namespace, tables

from project import ROOT, one_of_each_kind, quick_and_sweep
from teachsafe.checks import engine

QUESTIONS = {question.id: question for question in engine.questions_of("ship_it")}
SEEDS = quick_and_sweep(range(1), range(1, 21))


def evaluate(name, source, seed=0):
    return engine.evaluate(QUESTIONS[name], namespace(source), seed)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_answer_gets_full_marks(name, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[name], seed)
        assert (result.mistakes, result.points) == ([], 10), seed


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", one_of_each_kind(WRONG, pytest.mark.slow))
def test_a_wrong_answer_is_told_its_reason(name, seeds):
    answer, kind, costs = WRONG[name]
    for seed in seeds:
        result = evaluate(*answer, seed)
        assert result.mistakes[0].kind == kind, (seed, result.mistakes[0])
        if costs:
            assert {aspect.name for aspect in result.aspects if aspect.mistake} == costs, seed


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", IDLE)
def test_an_answer_that_does_no_work_scores_nothing(name, seeds):
    assert {evaluate(*IDLE[name], seed).points for seed in seeds} == {0}


def test_every_named_mistake_can_be_made():
    first = evaluate(*IDLE["returns a number"]).mistakes[0].kind
    raises = evaluate(*tables("parts = []", "parts = 1 / 0")).mistakes[0].kind
    named = {name for question in QUESTIONS.values() for name in question.mistakes}
    assert {first, raises, *(kind for _, kind, _ in WRONG.values())} == named


@pytest.mark.parametrize("spread", ["x.std()", "x.std(ddof=0)"])
def test_the_expected_numbers_use_the_answers_own_standard_deviation(spread):
    name, source = WRONG["tables minus one"][0]
    (mistake,) = evaluate(name, source.replace("x.std()", spread)).mistakes
    assert mistake.yours != mistake.expected
    assert mistake.yours.splitlines()[0] == mistake.expected.splitlines()[0]


def test_a_preprocessor_without_save_keeps_its_other_points():
    result = evaluate(*tables("torch.save(", "raise NotImplementedError()  # "))
    assert result.attempted and result.points == 8


@pytest.mark.parametrize("name", ["stopping plain", "tables plain"])
def test_outcomes_survive_json_and_do_not_fit_another_seed(name):
    question, answer = QUESTIONS[RIGHT[name][0]], namespace(RIGHT[name][1])
    cases = engine.draw(question, 0, [])
    inputs = pickle.loads(pickle.dumps([case.inputs for case in cases]))
    before = copy.deepcopy(inputs)
    outcomes = json.loads(json.dumps([engine.observe(question, answer, each) for each in inputs]))
    assert repr(inputs) == repr(before)
    assert engine.score(question, cases, outcomes).points == 10
    assert engine.score(question, engine.draw(question, 1, []), outcomes).points == 0


@pytest.mark.parametrize("name", QUESTIONS)
@pytest.mark.parametrize("value", [None, True, {}, {"values": "x"}, {"epochs": "1"}, {"raised": 1}])
def test_malformed_outcomes_earn_nothing(name, value):
    cases = engine.draw(QUESTIONS[name], 0, [])
    assert engine.score(QUESTIONS[name], cases, [{"value": value}] * len(cases)).points == 0


@pytest.fixture(scope="module")
def solution():
    notebook = json.loads((ROOT / "solutions/ship_it/ship_it.ipynb").read_text(encoding="utf-8"))
    cells = {cell["id"]: "".join(cell["source"]) for cell in notebook["cells"]}
    names = namespace("\n".join(cells[name] for name in ["imports", *QUESTIONS]))
    return names, cells


def test_the_examples_in_the_text_are_true(solution):
    names, _ = solution
    case = {"losses": [0.9, 0.7, 0.8, 0.6, 0.6, 0.7, 0.1], "marks": [*range(8)], "patience": 2}
    seen = QUESTIONS["early_stopping"].observe(names["early_stopping"], case)
    assert (seen["epochs"], seen["returned"]) == (6, 4)

    preprocessor = names["Preprocessor"]()
    preprocessor.fit(pd.DataFrame({"hue": [1, 3], "cask": ["steel", "oak"], "ash": [2, 2]}))
    rows = pd.DataFrame({"ash": 2.5, "cask": ["oak", "tile"], "hue": 4})
    assert preprocessor.transform(rows).tolist() == [[2, 1, 0, 0.5], [2, 0, 0, 0.5]]


@pytest.mark.parametrize("removed, verdict", [("", "passes"), ("model.eval()", "FAILS")])
def test_the_dress_rehearsal_notices_a_forgotten_eval(solution, capsys, removed, verdict):
    names, cells = solution
    exec(cells["Preprocessor"].replace(removed, "") + "\n" + cells["dress-rehearsal"], dict(names))
    assert f"parity {verdict}" in capsys.readouterr().out
