"""The style sheets and scripts that every page loads."""

import re
from typing import Any

from sphinx.application import Sphinx

from teachsafe.lab import host


def add_to(app: Sphinx) -> None:
    # Sphinx's default priority is 500. A higher one runs, or is linked, after the theme's own.
    app.connect("html-page-context", drop_unused_scripts, priority=900)
    app.add_css_file(host.STYLE_SHEET.name)
    app.add_css_file("site.css", priority=900)
    app.add_css_file("print.css", priority=950)
    app.add_js_file("search.js", loading_method="defer")
    app.add_js_file("site.js", loading_method="defer")
    app.add_js_file("predictions.js", loading_method="defer")
    app.add_js_file("explorer.js", loading_method="defer")


def drop_unused_scripts(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Removes Thebe, which is declared twice and throws, and MathJax, which is on another host."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if not re.search("thebe|mathjax", f"{script.filename} {script.attributes}", re.I)
    ]
