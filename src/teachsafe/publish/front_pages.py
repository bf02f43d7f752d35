"""The site's identity, the welcome page, and the triage's step-by-step view."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from teachsafe.core.templates import render_html

WELCOME, TRIAGE = "book/index", "book/triage"
GALLERY_START = '<ul class="ts-gallery'
AFTER_THE_THEME = 910  # A style sheet's priority: after site.css, and before print.css.


def add_to(app: Sphinx) -> None:
    app.add_css_file("identity.css", priority=AFTER_THE_THEME)
    app.connect("html-page-context", add_page_assets)
    # The triage shows the welcome page's pictures, which may have changed when it has not.
    app.connect("env-updated", lambda app, environment: {TRIAGE} & environment.found_docs)


def add_page_assets(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Links the two pages' style sheet, and gives the triage its script and its templates."""
    if page in (WELCOME, TRIAGE):
        app.add_css_file("front-pages.css", priority=AFTER_THE_THEME)
    if page == TRIAGE:
        app.add_js_file("triage.js", loading_method="defer")
        parts = render_html("publish/templates/triage.html.jinja", gallery=gallery_html(app))
        context["body"] += str(parts)  # As Markup, it would escape the body.


def gallery_html(app: Sphinx) -> str:
    """Returns the gallery that the welcome page's cell drew, so that no run is made twice."""
    for output in app.env.get_doctree(WELCOME).findall(nodes.raw):
        if GALLERY_START in output.astext():
            return str(output.astext())
    raise ValueError(f"{WELCOME} shows no gallery, from which the triage takes its pictures")
