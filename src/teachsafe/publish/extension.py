"""Hooks into the Sphinx build: static assets, runnable notebooks and the buttons for them."""

import os
import re
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx
from sphinx.config import Config

from teachsafe import __version__
from teachsafe.core.links import BOOK_URL_VARIABLE
from teachsafe.core.package import NOTEBOOK_LAYERS, files_to_ship
from teachsafe.lab import host
from teachsafe.publish import notebooks
from teachsafe.publish.address import Address, find_address

STATIC = Path(__file__).with_name("static")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("config-inited", configure)
    app.connect("source-read", rerun_when_the_package_changes)
    app.connect("html-page-context", add_notebook_buttons, priority=600)
    app.connect("html-page-context", drop_unused_scripts, priority=900)
    app.connect("build-finished", write_notebooks)
    app.add_css_file("lab.css")
    app.add_css_file("site.css", priority=900)
    app.add_css_file("print.css", priority=950)
    app.add_js_file("search.js", loading_method="defer")
    app.add_js_file("site.js", loading_method="defer")
    app.add_js_file("explorer.js", loading_method="defer")
    return {"version": __version__, "parallel_read_safe": True}


def address_of(app: Sphinx) -> Address:
    return find_address(app.config.html_theme_options.get("repository_url", ""))


def configure(app: Sphinx, config: Config) -> None:
    config.html_static_path += [str(STATIC), str(Path(host.__file__).with_name("lab.css"))]
    # The kernels that run the chapters inherit these. One thread is fastest for such small models.
    os.environ[host.STATIC_VARIABLE] = "1"
    os.environ[BOOK_URL_VARIABLE] = address_of(app).site
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def rerun_when_the_package_changes(app: Sphinx, page: str, source: list[str]) -> None:
    for path in files_to_ship(*NOTEBOOK_LAYERS):
        if "assignments" not in path.parts:
            app.env.note_dependency(str(path))


def notebook_path(page: str) -> str:
    return f"notebooks/{Path(page).name}.ipynb"


def add_notebook_buttons(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    if tree is None or notebooks.read(Path(app.env.doc2path(page))) is None:
        return
    links = []
    if colab := address_of(app).colab(notebook_path(page)):
        links.append(f'<a class="ts-colab" href="{escape(colab)}">Open in Colab</a>')
    download = context["pathto"](notebook_path(page), 1)
    links.append(f'<a class="ts-download" href="{escape(download)}" download>Download notebook</a>')
    bar = f'<p class="ts-launch">{"".join(links)}</p>'
    context["body"] = context["body"].replace("</h1>", f"</h1>{bar}", 1)


def drop_unused_scripts(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Thebe's script is declared twice and throws, and MathJax would come from another site."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if not re.search("thebe|mathjax", f"{script.filename} {script.attributes}", re.I)
    ]


def write_notebooks(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    for page in sorted(app.env.found_docs):
        path = Path(app.env.doc2path(page))
        if source := notebooks.read(path):
            target = Path(app.outdir, notebook_path(page))
            target.parent.mkdir(exist_ok=True)
            copy = notebooks.runnable(source, page + path.suffix, address_of(app).site)
            target.write_text(nbformat.writes(copy), encoding="utf-8")
    Path(app.outdir, ".nojekyll").touch()  # Or GitHub Pages drops _static.
