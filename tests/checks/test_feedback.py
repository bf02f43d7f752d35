"""Every fault in a feedback.toml is named with its file and key, and none costs a student."""

import re

import pytest
from classroom import ISOLATION, solved, write_files, wrong
from extra_assignments import installed

from teachsafe.checks import engine
from teachsafe.checks.feedback import FeedbackError
from teachsafe.checks.model import Mistake
from teachsafe.cli import main
from teachsafe.core.links import Section

# The answer names its own mistake.
CODE = """
from teachsafe.checks.model import Case, NamedMistake, Question

QUESTIONS = (
    Question(
        id="echo",
        points={"all": 1},
        cases=lambda seed: [Case("all", {}, "echo")],
        observe=lambda answer, inputs: answer(),
        judge=lambda case, seen: NamedMistake(seen["name"], "1", "2", {"count": seen["count"]}),
        explain_error=lambda case, error: NamedMistake("unwritten"),
    ),
)
"""
FEEDBACK = """
[questions.echo]
section = { chapter = 1 }
hints = ["Look.", "Look at {this}."]

[questions.echo.mistakes.own]
message = "It took {count} steps, and returned {{}}."

[mistakes.shared]
kind = "common"
message = "Anyone can do that."
section = { chapter = 3, heading = "Clamp the count" }
"""


@pytest.fixture
def load(tmp_path):
    def question_with(feedback, code=CODE):
        files = {"sample/__init__.py": code}
        if feedback is not None:
            files["sample/feedback.toml"] = feedback
        with installed(files, tmp_path):
            return engine.questions_of("sample")[0]

    return question_with


def mistakes_of(question, **seen):
    return engine.evaluate(question, {"echo": lambda: seen}, 0).mistakes


def test_a_question_gets_its_hints_as_they_are_written(load):
    assert load(FEEDBACK).hints == ("Look.", "Look at {this}.")


def test_a_mistake_gets_its_placeholders_and_the_questions_section(load):
    assert mistakes_of(load(FEEDBACK), name="own", count="{7}") == [
        Mistake("own", "It took {7} steps, and returned {}.", Section(1), "1", "2")
    ]


def test_a_shared_mistake_can_have_a_kind_and_section_of_its_own(load):
    assert mistakes_of(load(FEEDBACK), name="shared", count="7") == [
        Mistake("common", "Anyone can do that.", Section(3, "Clamp the count"), "1", "2")
    ]


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("chapter = 1 }", "chapter = 1", "is not valid TOML"),
        ("[mistakes.shared]", "[mistake.shared]", "mistake is unknown"),
        ("questions.echo", "questions.eco", "questions.eco is unknown; choose from echo"),
        (FEEDBACK, "[questions]", "questions.echo is missing"),
        (FEEDBACK, "", "questions is missing"),
        (FEEDBACK, "questions.echo = 1", "questions.echo must be a table"),
        ("hints =", "hint =", "questions.echo.hint is unknown"),
        ("hints =", "# hints =", "questions.echo.hints is missing"),
        ('"Look.", ', "", "questions.echo.hints must be a list of 2 or more"),
        ('"Look."', '""', "questions.echo.hints must be a list"),
        ('["Look.", "Look at {this}."]', '"Look."', "questions.echo.hints must be a list"),
        ("section = { chapter = 1 }", "", "questions.echo.section is missing"),
        ("{ chapter = 1 }", "1", "questions.echo.section must be a table"),
        ("chapter = 1 ", "chapter = 99", "questions.echo.section.chapter must be a number from 1"),
        ("chapter = 1 ", "chapter = true", "questions.echo.section.chapter must be a number"),
        ("chapter = 3", 'chapter = "3"', "mistakes.shared.section.chapter must be a number"),
        ("heading =", "title =", "mistakes.shared.section.title is unknown"),
        ('message = "Anyone', '# "', "mistakes.shared.message is missing"),
        ('"common"', "7", "mistakes.shared.kind must be a string"),
        ("{count}", "{count", "questions.echo.mistakes.own.message has a bad placeholder"),
        ("{count}", "{}", "questions.echo.mistakes.own.message has a bad placeholder"),
        ("{count}", "{count:d}", "questions.echo.mistakes.own.message has a bad placeholder"),
        ("{count}", "{count.real}", "questions.echo.mistakes.own.message has a bad placeholder"),
        ("[mistakes.shared]", "[mistakes.own]", "questions.echo.mistakes.own is also under"),
    ],
)
def test_a_fault_is_named_with_its_file_and_key(load, tmp_path, old, new, complaint):
    path = tmp_path / "sample" / "feedback.toml"
    with pytest.raises(FeedbackError, match=f"^{re.escape(str(path))}:? {re.escape(complaint)}"):
        load(FEEDBACK.replace(old, new))


def test_a_question_without_any_feedback_is_refused(load):
    with pytest.raises(FeedbackError, match="question echo .* no hints .* feedback.toml"):
        load(None)


def test_hints_in_both_places_are_refused(load):
    with pytest.raises(FeedbackError, match="questions.echo.hints .* out of the Question"):
        load(FEEDBACK, CODE.replace('id="echo",', 'id="echo", hints=("Look.",),'))


def test_a_missing_entry_is_not_charged_to_the_student(load):
    question = load(FEEDBACK)
    with pytest.raises(FeedbackError, match="feedback.toml of question echo has no mistake 'new'"):
        mistakes_of(question, name="new", count="7")
    with pytest.raises(FeedbackError, match="has no mistake 'unwritten'"):
        engine.evaluate(question, {"echo": lambda: 1 / 0}, 0)


def test_a_placeholder_without_a_value_is_not_charged_to_the_student(load):
    question = load(FEEDBACK.replace("{count}", "{total}"))
    with pytest.raises(FeedbackError, match="feedback.toml .* 'own' has the placeholder {total}"):
        mistakes_of(question, name="own", count="7")


@pytest.mark.slow
def test_a_missing_entry_stops_grade_instead_of_costing_points(tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(engine.questions_of("safe_ops")[0].mistakes, "zero_count")
    notebook = solved(masked_mean=wrong("masked no guard"))
    folder, out = write_files(tmp_path / "in", {"ada.ipynb": notebook}), tmp_path / "out"
    assert main(["grade", "safe_ops", str(folder), "--out", str(out), *ISOLATION]) == 2
    assert "has no mistake 'zero_count'" in capsys.readouterr().err
    assert not (out / "grades.csv").exists()


def test_malformed_data_is_still_the_students(load):
    assert [mistake.kind for mistake in mistakes_of(load(FEEDBACK))] == ["unreadable"]
