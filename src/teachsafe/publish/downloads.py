"""Writes the runnable notebooks, and the buttons that lead to them."""

from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx

from teachsafe.core.templates import render_html
from teachsafe.publish import notebooks
from teachsafe.publish.address import address_of


def add_to(app: Sphinx) -> None:
    app.connect("html-page-context", add_notebook_buttons, priority=600)  # After the theme's hooks.
    app.connect("build-finished", write_notebooks)


def notebook_path(page: str) -> str:
    """Returns the place of a page's runnable notebook within the site."""
    return f"notebooks/{Path(page).name}.ipynb"


def add_notebook_buttons(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Puts "Open in Colab" and "Download notebook" under the title of a page that has code."""
    if tree is None or notebooks.read_if_offered(Path(app.env.doc2path(page))) is None:
        return
    buttons = render_html(
        "publish/templates/notebook_buttons.html.jinja",
        colab_url=address_of(app).colab(notebook_path(page)),
        download_url=context["pathto"](notebook_path(page), resource=True),
    )
    context["body"] = context["body"].replace("</h1>", f"</h1>{buttons}", 1)


def write_notebooks(app: Sphinx, error: Exception | None) -> None:
    """Writes a runnable notebook for each page that has code."""
    if error or app.builder.format != "html":
        return
    for page in sorted(app.env.found_docs):
        path = Path(app.env.doc2path(page))
        if source := notebooks.read_if_offered(path):
            target = Path(app.outdir, notebook_path(page))
            target.parent.mkdir(exist_ok=True)
            copy = notebooks.runnable(source, page + path.suffix, address_of(app).site)
            target.write_text(nbformat.writes(copy), encoding="utf-8")
    Path(app.outdir, ".nojekyll").touch()  # Or GitHub Pages drops _static.
