import pytest
from bs4 import BeautifulSoup

from teachsafe.lab import quiz


@pytest.mark.parametrize("options, answer", [({"a": "why", "b": ""}, 1), ({"a": "why"}, 0)])
def test_an_incomplete_quiz_is_refused(options, answer):
    with pytest.raises(ValueError, match="explanation for every option"):
        quiz.quiz("?", options, answer)


def test_a_quiz_shows_its_text_literally_and_marks_the_answer(monkeypatch):
    shown = []
    monkeypatch.setattr(quiz, "display_html", lambda html, text: shown.append(html))
    quiz.quiz("Is `a<b`?", {"<yes>": "It is <not>.", "no": "Just so."}, 2, kicker="<Case>")
    page = BeautifulSoup(shown[0], "html.parser")
    assert page.legend.text == "<Case> Is a<b?" and page.legend.code.text == "a<b"
    assert page.select_one(".wrong label").text == "<yes>"
    assert page.select_one(".wrong .ts-why").text == "Not quite. It is <not>."
    assert page.select_one(".right .ts-why").text == "Right. Just so."
