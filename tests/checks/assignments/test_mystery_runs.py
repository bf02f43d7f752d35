import json
import math
import pickle
import re

import pytest
import torch
from mystery_runs_answers import COSTLY, GIVEN, RIGHT, WORKAROUNDS, WRONG, notebook, script

from teachsafe.checks import engine, report
from teachsafe.checks.assignments.mystery_runs.causes import CAUSES, SUSPECTS
from teachsafe.checks.assignments.mystery_runs.faults import WATCHES
from teachsafe.core.errors import InputError
from teachsafe.lab import mysteries, plots
from teachsafe.lab.mysteries import scoring

QUESTIONS = {question.id: question for question in engine.questions_of("mystery_runs")}
every_mystery = pytest.mark.parametrize("mystery", range(1, 7))


# Every run tries each mystery as given, repaired and worked around, each kind of mistake, and
# these, which reach other branches of the checks. `make test-full` tries all, on 20 seeds.
SPECIAL = {
    "scaled, bare squeeze",
    "scaled, after a look at the raw rows",
    "scaled in the weights",
    "module list, dropout left on",
    "mixup",
    "shuffles the scores with the targets",
    "the diagonal",
    "squeezed, prints the old loss",
    "clamped, prints an empty mean",
    "folded into the first layer",
    "classes from NumPy",
    "2 made-up history",
    "2 biases left out",
    "4 only the weights still cross",
    "6 saved for small requests only",
    "6 saved, wrong for one row",
    "6 saved, and the crate votes",
}


def each_answer(answers):
    """Parametrizes a test with each answer's name, and the seeds to try it on."""
    params, covered = [], set()
    for name, answer in answers.items():
        # A repair's group is its mystery, and a mistake's its kind. Each mystery has its own watch.
        group = answer[:2] if answers is WORKAROUNDS and answer[0] == "fault_remains" else answer[0]
        is_quick = name in SPECIAL or name.endswith("as given") or group not in covered
        covered.add(group)
        if is_quick:
            params.append(pytest.param(name, [0], id=f"{name}-quick"))
        sweep = range(1 if is_quick else 0, 20)
        params.append(pytest.param(name, sweep, id=f"{name}-sweep", marks=pytest.mark.full))
    return pytest.mark.parametrize("name, seeds", params)


def attempt(mystery, answer, seed=0):
    """The case, and what the answer did on it after a trip through JSON, as in grading."""
    question = QUESTIONS[f"mystery_{mystery}"]
    (case,) = question.cases(seed)
    outcome = json.loads(json.dumps(engine.observe(question, {question.id: answer}, case.inputs)))
    return case, outcome, engine.score(question, [case], [outcome])


def share_of_pass_mark(case, outcome):
    task = case.secret
    error = scoring.error(task, torch.tensor(outcome["value"]["held_out"]), task.targets)
    return error / scoring.pass_mark(task)


def name_causes(named):
    return engine.evaluate(QUESTIONS["causes"], {"causes": lambda: named}, 0)


def practice_losses(mystery):
    X, y, _, _ = mysteries.practice_data(mystery)
    return torch.tensor(scoring.run_script(script(mystery), X, y, [], 0, seed=0)[0])


@pytest.mark.slow
@each_answer(RIGHT)
def test_a_real_repair_passes_by_a_wide_margin(name, seeds):
    for seed in seeds:
        case, outcome, result = attempt(RIGHT[name][0], script(*RIGHT[name]), seed)
        assert (result.mistakes, result.points) == ([], 5), seed
        assert share_of_pass_mark(case, outcome) < 1 / 3, seed
        assert outcome["value"]["fault"] <= WATCHES[RIGHT[name][0]].LIMIT / 3, seed


@pytest.mark.slow
@each_answer(WRONG)
def test_a_shortcut_fails_and_is_told_why(name, seeds):
    kind, mystery, *edits = WRONG[name]
    for seed in seeds:
        case, outcome, result = attempt(mystery, script(mystery, *edits), seed)
        assert (result.points, result.mistakes[0].kind) == (0, kind), seed
        if kind != "nan_hidden" or name in COSTLY:
            assert not share_of_pass_mark(case, outcome) < 1.3, seed


@pytest.mark.slow
@each_answer(WORKAROUNDS)
def test_a_workaround_fails_however_low_its_error(name, seeds):
    kind, mystery, *edits = WORKAROUNDS[name]
    for seed in seeds:
        result = attempt(mystery, script(mystery, *edits), seed)[2]
        assert (result.points, result.mistakes[0].kind) == (0, kind), seed


def test_each_special_answer_exists():
    assert SPECIAL.issubset([*RIGHT, *WRONG, *WORKAROUNDS])


def test_two_mysteries_draw_the_same_curve():
    two, three = (practice_losses(mystery).view(8, -1).mean(1) for mystery in (2, 3))
    assert (two - three).abs().max() < 0.03
    assert (two - math.log(4)).abs().max() < 0.03


def test_one_mystery_dies_late_on_a_rare_batch():
    losses = practice_losses(5)
    step = losses.isnan().int().argmax()
    assert step >= 30 and losses[step - 1] < losses[0] / 10
    X = mysteries.practice_data(5)[0]
    assert sum(not rows[:, 1:].any(1).all() for rows in X.split(64)) == 3


def test_one_mystery_fails_only_in_evaluation():
    broken, repaired = (
        attempt(6, answer)[1]["value"] for answer in (script(6), script(*RIGHT["saved constants"]))
    )
    assert broken["losses"] == pytest.approx(repaired["losses"], abs=0.01)


@every_mystery
def test_a_constant_answer_earns_nothing(mystery):
    def constant(X, y):
        return lambda rows: y[0].expand(len(rows)), [1.0, 0.001]

    assert attempt(mystery, constant)[2].points == 0


@every_mystery
def test_the_held_out_targets_stay_with_the_judge(mystery):
    (case,) = QUESTIONS[f"mystery_{mystery}"].cases(123456789)
    sent = pickle.dumps(case.inputs)
    assert case.secret.y.numpy().tobytes() in sent
    assert case.secret.targets.numpy().tobytes() not in sent
    assert case.inputs["seed"] != 123456789


@every_mystery
def test_a_model_of_the_practice_data_fails_the_check_with_the_same_seed(mystery):
    repair = next(answer for answer in RIGHT.values() if answer[0] == mystery)
    trained = script(*repair)(*mysteries.practice_data(mystery, seed=0)[:2])
    assert attempt(mystery, lambda X, y: trained, seed=0)[2].points == 0


def test_practice_data_is_off_while_a_script_is_checked():
    result = attempt(1, lambda X, y: mysteries.practice_data(1))[2]
    assert result.mistakes[0].kind == "course_code"


def test_a_script_cannot_change_the_case_or_the_callers_random_numbers():
    def careless(X, y):
        return lambda rows: rows.zero_()[:, 0], [X.normal_().sum(), y.zero_().sum()]

    state = torch.get_rng_state()
    case = attempt(1, careless)[0]
    (fresh,) = QUESTIONS["mystery_1"].cases(0)
    torch.testing.assert_close(case.inputs, fresh.inputs, rtol=0, atol=0)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "returned, remedy",
    [
        (None, "return predict, losses"),
        (([0.1], abs), "return predict, losses"),
        ((abs, []), "return predict, losses"),
        ((abs, [torch.ones(3)]), "return predict, losses"),
        ((lambda rows: None, [0.1]), "not NoneType"),
        ((lambda rows: rows, [0.1]), "shape (400, 8) for 400 examples"),
    ],
)
def test_a_wrong_form_is_told_the_right_one(returned, remedy):
    (mistake,) = attempt(1, lambda X, y: returned)[2].mistakes
    assert mistake.kind == "wrong_form" and remedy in mistake.expected


@pytest.mark.parametrize("held_out", [None, 5, [], [0.0], ["a"] * 400, [None] * 400])
def test_forged_outcomes_earn_nothing(held_out):
    question = QUESTIONS["mystery_4"]
    forged = {"losses": [0.0], "held_out": held_out, "nan_hidden": False}
    assert engine.score(question, question.cases(0), [{"value": forged}]).points == 0


@pytest.mark.parametrize(
    "named",
    [
        CAUSES,
        {int(mystery): cause for mystery, cause in CAUSES.items()},
        {mystery: f" {cause.upper().replace(' ', '_')}" for mystery, cause in CAUSES.items()},
    ],
)
def test_the_right_causes_get_full_marks(named):
    assert name_causes(named).points == 12


@pytest.mark.parametrize(
    "named, points, kind",
    [
        (CAUSES | {"1": "rate too high"}, 8, "too_few_causes"),
        (CAUSES | {"2": CAUSES["3"], "3": CAUSES["2"]}, 8, "too_few_causes"),
        ({"1": CAUSES["1"], "5": CAUSES["5"], "6": None}, 4, "too_few_causes"),
        (CAUSES | {"4": "shapes"}, 8, "unknown_cause"),
        (
            dict.fromkeys("123", CAUSES["1"]) | dict.fromkeys("456", CAUSES["4"]),
            0,
            "repeated_cause",
        ),
        (list(CAUSES.values()), 0, "wrong_form"),
        (dict(enumerate(CAUSES.values())), 0, "wrong_form"),
        ({}, 0, "not_attempted"),
    ],
)
def test_wrong_causes_are_told_why(named, points, kind):
    result = name_causes(named)
    assert (result.points, result.mistakes[0].kind) == (points, kind)


@every_mystery
def test_trying_each_name_in_turn_reveals_nothing(mystery):
    assert len({report.as_html(name_causes({mystery: name})) for name in SUSPECTS}) == 1


def test_one_name_for_all_earns_nothing():
    assert {name_causes(dict.fromkeys(CAUSES, name)).points for name in SUSPECTS} == {0}


def test_the_table_lists_the_suspects_and_nothing_else_names_a_cause():
    assert re.findall(r"^\| `([a-z ]+)` \|", GIVEN["rules"], re.M) == SUSPECTS
    told = [source for cell, source in GIVEN.items() if cell != "rules"]
    told += [hint for question in QUESTIONS.values() for hint in question.hints]
    for question in QUESTIONS.values():
        told.append(str(question.section))
        told += [f"{each.section} {each.message}" for each in question.mistakes.values()]
    spoilers = [*CAUSES.values(), "broadcast", "modulelist", "clamp(", "standardi"]
    assert [word for word in spoilers if word in " ".join(told).lower()] == []


def test_the_explanation_is_left_to_a_person():
    (cell,) = [cell for cell in notebook("exercises").cells if cell.id == "explanation"]
    role = cell.metadata.nbgrader
    assert (cell.source, role.grade, role.solution, role.points) == (
        "YOUR ANSWER HERE",
        True,
        True,
        8,
    )
    assert "explanation" not in QUESTIONS


@pytest.mark.slow
def test_the_untouched_notebook_runs_through_and_shows_each_symptom(capsys, monkeypatch):
    figures, namespace = [], {}
    monkeypatch.setattr(plots, "display_html", lambda html, text: figures.append(html))
    for cell in notebook("exercises").cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
    printed = capsys.readouterr().out
    assert printed.count("not attempted (0 of") == len(QUESTIONS)
    errors = re.findall("Held-out error.*", printed)
    assert len(errors) == 12 and errors[::2] == errors[1::2]  # The original's, and its copy's.
    ends_in_nan = [" at step " in figure for figure in figures[::2]]
    assert ends_in_nan == [True, False, False, False, True, False]


@pytest.mark.parametrize("mystery", [0, 7, "1", print])
def test_an_unknown_mystery_is_refused(mystery):
    with pytest.raises(InputError, match="a number from 1 to 6"):
        mysteries.try_out(mystery, print)
    with pytest.raises(InputError, match="a number from 1 to 6"):
        mysteries.print_script(mystery)
