"""Questions in plain HTML and CSS, so that they work on the site and in any notebook."""

import base64
import json
import random
import zlib
from collections.abc import Mapping
from typing import Any

from teachsafe.core.templates import render_html
from teachsafe.lab.host import display_html, unique_id


def quiz(
    question: str, options: Mapping[str, str], answer: int, *, kicker: str = "Question"
) -> None:
    """Displays a question under the small heading `kicker`.

    `options` maps each choice to its explanation. `answer` counts from 1, in the order given.
    The options are shown in another order, so each must make sense on its own.
    """
    _display(question, options, answer, kicker, holds_back=False)


def predict(question: str, options: Mapping[str, str], answer: int) -> None:
    """Displays a quiz about what follows. On the site, the rest of the section waits for it."""
    _display(question, options, answer, "Predict before you look", holds_back=True)


def puzzle(question: str, options: Mapping[str, str], answer: int) -> None:
    """Displays a case's question. On the site, the rest of the section waits for it."""
    _display(question, options, answer, "Your diagnosis", holds_back=True)


ASKERS: dict[str, Any] = {"quiz": quiz, "predict": predict, "puzzle": puzzle}


def seal(asker: str, args: list[Any], kwargs: dict[str, Any]) -> str:
    """Packs a call of one of the ASKERS, so that a glance at its cell does not show the answer."""
    return base64.b64encode(zlib.compress(json.dumps([asker, args, kwargs]).encode())).decode()


def ask_sealed(sealed: str) -> None:
    """Displays a question that `seal` has packed."""
    asker, args, kwargs = json.loads(zlib.decompress(base64.b64decode(sealed)))
    ASKERS[asker](*args, **kwargs)


def _display(
    question: str, options: Mapping[str, str], answer: int, kicker: str, holds_back: bool
) -> None:
    if not 1 <= answer <= len(options) or not all(options.values()):
        raise ValueError("a quiz needs an explanation for every option, and an answer among them")
    # Authors fall into patterns. The question is the seed, so every build has the same order.
    shuffled = list(options.items())
    random.Random(question).shuffle(shuffled)
    values = {
        "kicker": kicker,
        "question": question,
        "options": shuffled,
        "right_option": list(options)[answer - 1],
    }
    html = render_html(
        "lab/templates/quiz.html.jinja", **values, group=unique_id("quiz"), holds_back=holds_back
    )
    display_html(html, question, render_html("lab/templates/quiz_stand_in.html.jinja", **values))
