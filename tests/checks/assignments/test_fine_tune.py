import copy
import json
import pickle

import pytest
import torch
from fine_tune_answers import IDLE, RIGHT, WRONG, namespace

from project import ROOT, one_of_each_kind, quick_and_sweep, text_of
from teachsafe.checks import engine
from teachsafe.checks.assignments.fine_tune import language_models
from teachsafe.checks.assignments.fine_tune.language_models import VOCABULARY, Shortcut
from teachsafe.core.randomness import generators_kept

QUESTIONS = {question.id: question for question in engine.questions_of("fine_tune")}
SEEDS = quick_and_sweep(range(1), range(1, 21))
PLAIN = ["leak plain", "labels plain", "step plain", "saver plain"]


def evaluate(name, source, seed=0):
    return engine.evaluate(QUESTIONS[name], namespace(source), seed)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_answer_gets_full_marks(name, seeds):
    for seed in seeds:
        result = evaluate(*RIGHT[name], seed)
        assert (result.mistakes, result.points) == ([], 10), seed


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", one_of_each_kind(WRONG, pytest.mark.full))
def test_a_wrong_answer_is_told_its_reason(name, seeds):
    answer, kind, points = WRONG[name]
    for seed in seeds:
        result = evaluate(*answer, seed)
        assert (result.mistakes[0].kind, result.points) == (kind, points), (seed, result.mistakes)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("name", IDLE)
def test_an_answer_that_does_no_work_scores_nothing(name, seeds):
    assert {evaluate(*IDLE[name], seed).points for seed in seeds} == {0}


def test_every_named_mistake_can_be_made():
    idle = [evaluate(*IDLE[name]) for name in ("labels all ignored", "step returns")]
    made = {mistake.kind for result in idle for mistake in result.mistakes}
    named = {name for question in QUESTIONS.values() for name in question.mistakes}
    assert made | {kind for _, kind, _ in WRONG.values()} == named


@pytest.mark.parametrize("name", PLAIN)
def test_outcomes_survive_json_and_the_check_leaves_no_trace(name):
    question, answer = QUESTIONS[RIGHT[name][0]], namespace(RIGHT[name][1])
    with generators_kept():
        next_number = torch.rand(1)
    cases = engine.draw(question, 0, [])
    inputs = pickle.loads(pickle.dumps([case.inputs for case in cases]))
    before = copy.deepcopy(inputs)
    outcomes = json.loads(json.dumps([engine.observe(question, answer, each) for each in inputs]))
    assert inputs == before and torch.rand(1) == next_number
    assert engine.score(question, cases, outcomes).points == 10
    assert engine.score(question, engine.draw(question, 1, []), outcomes).points < 10


@pytest.mark.parametrize("name", QUESTIONS)
def test_malformed_outcomes_earn_nothing(name):
    cases = engine.draw(QUESTIONS[name], 0, [])
    for value in [None, True, {}, {"returned": "x"}, {"labels": []}, {"updates": "1"}]:
        assert engine.score(QUESTIONS[name], cases, [{"value": value}] * len(cases)).points == 0


@pytest.fixture(scope="module")
def solution():
    notebook = json.loads(text_of(ROOT / "solutions/fine_tune/fine_tune.ipynb"))
    cells = {cell["id"]: "".join(cell["source"]) for cell in notebook["cells"]}
    return namespace("\n".join(cells[name] for name in ["imports", *QUESTIONS])), cells


def test_the_examples_in_the_text_are_true(solution):
    names, cells = solution
    model = language_models.build("causal attention", 0, [Shortcut(2, 7), Shortcut(3, 5)])
    assert names["first_leak"](model, torch.arange(8)[None], VOCABULARY) == 2

    table = [line for line in cells["about-next-token-labels"].splitlines() if "| `[" in line]
    rows = [json.loads(f"[{line.strip('|').replace('`', '').replace('|', ',')}]") for line in table]
    *arguments, expected = map(torch.tensor, zip(*rows, strict=True))
    assert len(rows) == 3 and torch.equal(names["next_token_labels"](*arguments), expected)


def test_the_cells_for_trying_an_answer_print_what_the_text_says(solution, capsys):
    names, cells = solution

    def printed(cell):
        exec(cells[f"try-{cell}"], dict(names))
        return capsys.readouterr().out.splitlines()

    assert printed("first-leak") == ["causal=True: None", "causal=False: 0"]
    assert printed("next-token-labels") == ["forty two <end>"] * 2
    assert printed("checkpointer") == ["position 3, largest difference 0"] * 2
    words = [line.replace(",", "").split() for line in printed("accumulated-step")]
    first, *others = ([float(each[3]), float(each[5])] for each in words)
    assert others == [pytest.approx(first, abs=2e-4)] * 2
