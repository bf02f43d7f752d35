import itertools

import pytest
from bs4 import BeautifulSoup

from teachsafe.lab import host, quiz


@pytest.mark.parametrize("options, answer", [({"a": "why", "b": ""}, 1), ({"a": "why"}, 0)])
def test_an_incomplete_quiz_is_refused(options, answer):
    with pytest.raises(ValueError, match="explanation for every option"):
        quiz.quiz("?", options, answer)


def test_a_quiz_shows_its_text_literally_and_marks_the_answer(monkeypatch):
    shown = []
    monkeypatch.setattr(quiz, "display_html", lambda html, *rest: shown.append(html))
    quiz.quiz("Is `a<b`?", {"<yes>": "It is <not>.", "no": "Just so."}, 2, kicker="<Case>")
    page = BeautifulSoup(shown[0], "html.parser")
    assert page.legend.text == "<Case> Is a<b?" and page.legend.code.text == "a<b"
    assert page.select_one(".wrong label").text == "<yes>"
    assert page.select_one(".wrong .ts-why").text == "Not quite. It is <not>."
    assert page.select_one(".right .ts-why").text == "Right. Just so."


def test_the_order_of_the_options_depends_on_the_question_alone(monkeypatch):
    shown = []
    monkeypatch.setattr(quiz, "display_html", lambda html, *rest: shown.append(html))
    for number in [*range(30), 0]:
        quiz.predict(f"Question {number}?", {"a": "Yes.", "b": "No.", "c": "No."}, answer=1)
    pages = [BeautifulSoup(html, "html.parser") for html in shown]
    orders = ["".join(label.text for label in page.select("label")) for page in pages]
    assert {page.select_one(".right label").text for page in pages} == {"a"}
    assert {order.index("a") for order in orders} == {0, 1, 2} and orders[0] == orders[-1]


def test_two_kernels_never_give_the_same_id(monkeypatch):
    ids = set()
    for _ in range(2):
        monkeypatch.setattr(host, "_id_numbers", itertools.count())  # As in a new kernel.
        ids.add(host.unique_id("quiz"))
    assert len(ids) == 2
