"""The style sheets and scripts that every page loads, and the search."""

import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from teachsafe.core.templates import render_html
from teachsafe.lab import host
from teachsafe.publish import search

WELCOME_PAGE = "book/index"
# In the order in which they run. An answer is restored once its fold listens for it.
SCRIPTS = ("site.js", "predictions.js", "explorer.js", "answers.js", "progress.js")


def add_to(app: Sphinx) -> None:
    # Sphinx's default priority is 500. A higher one runs, or is linked, after the theme's own.
    app.connect("html-page-context", drop_unused_scripts, priority=900)
    app.connect("html-page-context", add_memory)
    app.connect("build-finished", empty_the_icon_script)
    app.add_css_file(host.STYLE_SHEET.name)
    app.add_css_file("site.css", priority=900)
    app.add_css_file("print.css", priority=950)
    for script in SCRIPTS:
        app.add_js_file(script, loading_method="defer")
    search.add_to(app)


def add_memory(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Loads storage.js on every page, and the offer to continue on the welcome page."""
    # Only the meta tags come before the theme's first use of storage, which may be refused.
    address = context["pathto"]("_static/storage.js", resource=True)
    tag = render_html("publish/templates/early_script.html.jinja", address=address)
    context["metatags"] = context.get("metatags", "") + str(tag)
    if page == WELCOME_PAGE:
        app.add_js_file("continue.js", loading_method="defer", priority=600)


def drop_unused_scripts(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Removes Thebe, which is declared twice and throws, and MathJax, which is on another host."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if not re.search("thebe|mathjax", f"{script.filename} {script.attributes}", re.I)
    ]


def empty_the_icon_script(app: Sphinx, error: Exception | None) -> None:
    """Halves a page's weight. The theme sends its icons as a font, and again as this script.

    The script's tag is fixed in the theme's layout, so `drop_unused_scripts` cannot reach it.
    """
    script = Path(app.outdir, "_static", "scripts", "fontawesome.js")
    if script.exists():
        script.write_bytes(b"")
