import copy
import pickle
import re
from itertools import permutations

import nbformat
import pytest
import torch

from project import ROOT
from teachsafe.checks import engine
from teachsafe.lab import clinic
from teachsafe.lab.clinic import causes, debrief, signs
from teachsafe.lab.clinic.causes import CAUSES
from teachsafe.lab.clinic.measurements import BUDGET, MEASUREMENTS
from teachsafe.lab.clinic.orders import OverBudget
from teachsafe.lab.clinic.patients import KINDS, ward

pytestmark = pytest.mark.slow  # The first test to run trains a ward.
(QUESTION,) = engine.questions_of("clinic")
CELLS = {
    cell.id: cell.source for cell in nbformat.read(ROOT / "solutions/clinic/clinic.ipynb", 4).cells
}
SOLUTION = {}
exec(f"import math\n{CELLS['find_cause']}", SOLUTION)


def evaluate(answer):
    return engine.evaluate(QUESTION, {"find_cause": answer}, seed=0)


@pytest.mark.parametrize("cause", [*CAUSES, None, "Healthy"])
def test_a_constant_earns_nothing(cause):
    result = evaluate(lambda order: cause)
    assert result.points == 0
    assert ({each.kind for each in result.mistakes} == {"not_a_cause"}) == (cause not in CAUSES)


def test_ordering_everything_earns_nothing():
    result = evaluate(lambda order: [order(name) for name in MEASUREMENTS])
    assert (result.points, result.mistakes[0].kind) == (0, "over_budget")


def test_a_confusion_names_both_causes_and_what_separates_them():
    def answer(order):
        return SOLUTION["find_cause"](order).replace("dead_units", "frozen_layer")

    (mistake,) = evaluate(answer).mistakes
    assert mistake.message.startswith(
        "You mistook `dead_units` for `frozen_layer`. The measurement `layers` separates them."
    )
    assert mistake.section.heading == "Dead units"


def test_the_separating_sign_separates_every_patient_from_every_other_cause():
    for cause, guess in permutations(CAUSES, 2):
        sign = signs.separating(cause, guess)
        for patient in ward(0):
            if (
                patient.kind.cause == cause
                and not torch.tensor(sign.value(patient.measure)).isnan()
            ):
                assert sign.rules_out(patient.measure) == (sign.cause == guess), (cause, guess)


def test_a_students_process_receives_only_plain_measurements():
    sent = pickle.dumps([case.inputs for case in QUESTION.cases(0)])
    assert b"teachsafe" not in sent and b"torch" not in sent and b"seed" not in sent
    assert not [cause for cause in CAUSES if cause.encode() in sent]
    assert all(each["results"].keys() == MEASUREMENTS.keys() for each in pickle.loads(sent))


def test_an_order_is_paid_once_and_cannot_be_spoilt_or_overdrawn():
    order = clinic.practice_patient("healthy")
    first = order("lower_learning_rate")
    kept = copy.deepcopy(first)
    first["training_loss"].clear()
    assert order("lower_learning_rate") == kept and order.spent == 7
    for name in ("higher_learning_rate", "baseline", "layers"):
        order(name)
    assert order.spent == BUDGET
    with pytest.raises(OverBudget, match="'inputs' costs 1"):
        order("inputs")
    with pytest.raises(ValueError, match="there is no measurement 'input'"):
        order("input")


def test_the_learners_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    with torch.no_grad():
        order = clinic.practice_patient("dropout_when_predicting", seed=1)
        assert order("predict_twice")["largest_difference"] > 0
        assert order("lower_learning_rate")["validation_accuracy"] > 0
    assert torch.get_rng_state().equal(before)


def test_compare_prints_every_cause_except_while_grading(capsys, monkeypatch):
    clinic.compare("inputs", lambda inputs: inputs["examples"] < 100)
    printed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert [cause for cause, values in printed.items() if "1" in values] == ["too_few_examples"]
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    clinic.compare("inputs", lambda inputs: 1 / 0)


def test_the_text_agrees_with_the_code():
    assert set(re.findall(r'^\| `"(\w+)"`', CELLS["about-causes"], re.M)) == set(CAUSES)
    text = CELLS["about-measurements"]
    rows = re.findall(r'^\| `"(\w+)"` \| (\d+) \|(.*)', text, re.M)
    assert {name: int(price) for name, price, _ in rows} == {
        name: each.price for name, each in MEASUREMENTS.items()
    }
    for name, _, keys in rows[:-1]:  # The last row refers to the one before it.
        assert set(re.findall(r"`(\w+)`", keys)) == ward(0)[0].measure(name).keys()
    listed = [set(re.findall(r"`(\w+)`", row)) for row in text.splitlines()[-5:]]
    complaints = [each for each in vars(causes).values() if isinstance(each, causes.Complaint)]
    assert listed == [set(each.suspects) for each in complaints]
    assert all(kind.cause in kind.complaint.suspects for kind in KINDS)
    assert f"for {len(KINDS)} patients" in CELLS["about-find-cause"]


def test_the_debrief_credits_only_what_bears_on_the_complaint():
    (patient,) = [each for each in ward(0) if each.kind.cause == "leaked_feature"]
    roles = {name: debrief.worth_of(name, patient).role for name in MEASUREMENTS}
    assert {name: role for name, role in roles.items() if role != "wasted"} == {
        "single_features": "decided",
        "parity": "useful",
        **({"predict_twice": "useful"} if patient.script.dropout else {}),
    }
    assert debrief.par(patient) == (8 if patient.script.dropout else 7)


def test_every_patient_can_be_settled_within_the_budget():
    assert max(map(debrief.par, ward(0))) <= BUDGET
