"""Questions in plain HTML and CSS, so that they work on the site and in any notebook."""

from collections.abc import Mapping

from teachsafe.core.templates import render_html
from teachsafe.lab.host import display_html, unique_id


def quiz(
    question: str, options: Mapping[str, str], answer: int, *, kicker: str = "Question"
) -> None:
    """Displays a question under the small heading `kicker`.

    `options` maps each choice to its explanation. `answer` counts from 1.
    """
    if not 1 <= answer <= len(options) or not all(options.values()):
        raise ValueError("a quiz needs an explanation for every option, and an answer among them")
    html = render_html(
        "lab/templates/quiz.html.jinja",
        kicker=kicker,
        question=question,
        options=options,
        answer=answer,
        group=unique_id("quiz"),
    )
    display_html(html, question)


def predict(question: str, options: Mapping[str, str], answer: int) -> None:
    """Displays a quiz about the result of the next cell."""
    quiz(question, options, answer, kicker="Predict before you look")
