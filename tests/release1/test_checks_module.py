"""The one-file assignment from release 1's manual still works, in the place that it named.

frozen/chance.py is that page's example, word for word.
"""

import math
from pathlib import Path

import pytest
from extra_assignments import installed

from teachsafe import check
from teachsafe.checks import engine, report

FROZEN = Path(__file__).with_name("frozen")


@pytest.fixture
def question(tmp_path):
    source = (FROZEN / "chance.py").read_text(encoding="utf-8")
    with installed({"chance.py": source}, tmp_path):
        (question,) = engine.questions_of("chance")
        yield question


def test_it_is_found_by_name_and_pays_for_a_right_answer(question):
    chance_loss = math.log  # noqa: F841
    assert "chance" in engine.assignment_names()
    assert check("chance", "chance_loss") == 2
    assert engine.slow_imports_of("chance") == ()


def test_its_own_messages_section_and_hints_reach_the_report(question, monkeypatch):
    monkeypatch.delenv("TEACHSAFE_BOOK_URL", raising=False)
    result = engine.evaluate(question, {"chance_loss": math.log2}, 0)
    assert result.mistakes[0].kind == "bits"
    assert report.as_text(result).splitlines() == [
        "chance_loss: not right yet (0 of 2 points)",
        "  values: failed (0 of 2)",
        "    That is in bits. PyTorch uses the natural logarithm.",
        "    chance_loss(2)",
        '    Read chapter 1, "Read the loss curve first".',
        "  Devices: cpu",
    ]
    assert "The loss is its negative logarithm." in report.as_html(result)


def test_its_comparison_reaches_the_report(question):
    (mistake,) = engine.evaluate(question, {"chance_loss": float}, 0).mistakes
    assert (mistake.kind, mistake.yours, mistake.expected) == ("wrong", "2.000", "0.693")
