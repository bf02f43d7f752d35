"""Displays HTML wherever a cell's output will be seen: in a live notebook, or on the site."""

import base64
import itertools
import os
import sys
import uuid
from pathlib import Path

from IPython.display import display
from markupsafe import Markup

from teachsafe.core.templates import render_html

STATIC_VARIABLE = "TEACHSAFE_STATIC_SITE"  # The site build sets it for its kernels.
STYLE_SHEET = Path(__file__).with_name("lab.css")
# What an SVG needs as a file of its own, and otherwise gets from the page and from lab.css.
SVG_FILE_ATTRIBUTES = (
    'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
    'font-family="sans-serif" stroke-linejoin="round"'
)

_id_numbers = itertools.count()


def on_static_site() -> bool:
    """Tells whether this kernel runs a chapter for the site's build."""
    return bool(os.environ.get(STATIC_VARIABLE))


if on_static_site():
    # A kernel sends text five times a second, and the site starts a new line after each piece.
    sys.stdout.flush_interval = 600  # type: ignore[union-attr]


def styled(html: str) -> str:
    """Puts the style sheet before finished HTML, because in Colab each output is its own page."""
    if on_static_site():  # The site links the style sheet once.
        return str(html)
    css = STYLE_SHEET.read_text(encoding="utf-8")
    return str(render_html("lab/templates/styled.html.jinja", css=css, html=html))


def display_html(html: str, text: str, stand_in: Markup | None = None) -> None:
    """Displays finished HTML, with `text` for a front end that cannot show it.

    `stand_in` is what a saved notebook shows until its reader trusts it, so it may need no style
    sheet, script or inline SVG. By default it is an image if `html` is a plot, and else `text`.
    """
    if not on_static_site():
        stand_in = stand_in or _default_stand_in(str(html), text)
        html = render_html("lab/templates/with_stand_in.html.jinja", html=html, stand_in=stand_in)
    display({"text/html": styled(html), "text/plain": text}, raw=True)


def _default_stand_in(html: str, text: str) -> Markup:
    if not html.startswith("<svg"):
        return render_html("lab/templates/text_stand_in.html.jinja", text=text)
    document = html.replace("<svg", f"<svg {SVG_FILE_ATTRIBUTES}", 1)
    image = base64.b64encode(document.encode()).decode()
    return render_html("lab/templates/plot_stand_in.html.jinja", image=image, description=text)


def unique_id(stem: str) -> str:
    """Returns an HTML id that no other output has, even of a notebook in the next tab."""
    # On the site each page has one kernel, and counting gives the same ids in every build.
    suffix = next(_id_numbers) if on_static_site() else uuid.uuid4().hex
    return f"ts-{stem.lower()}-{suffix}"
