"""Hooks into the Sphinx build: runs the chapters, and lets each feature add its own hooks."""

import os
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

from teachsafe import __version__
from teachsafe.core.links import BOOK_URL_VARIABLE
from teachsafe.lab import host
from teachsafe.publish import downloads, front_pages, log_reader, theme
from teachsafe.publish.address import address_of
from teachsafe.publish.dependencies import files_behind
from teachsafe.publish.old_anchors import keep_old_anchors

FEATURES = (theme, downloads, front_pages, log_reader)
STATIC = Path(__file__).with_name("static")
MOST_KERNELS = 4  # At a time. Each takes over 500 MB.
# These do not declare it, but they share nothing between pages while those are read.
SAFE_IN_PARALLEL = {"sphinx_multitoc_numbering", "sphinx_jupyterbook_latex"}


def setup(app: Sphinx) -> dict[str, Any]:
    """Registers the hooks below. Sphinx calls this, because _config.yml names the module."""
    app.connect("config-inited", configure)
    app.connect("builder-inited", run_chapters_side_by_side)
    app.connect("env-before-read-docs", share_out_the_chapters)
    app.connect("source-read", rerun_when_the_package_changes)
    app.connect("html-page-context", keep_old_anchors)
    for feature in FEATURES:
        feature.add_to(app)
    return {"version": __version__, "parallel_read_safe": True}


def configure(app: Sphinx, config: Config) -> None:
    """Adds the static files, and prepares the environment of the kernels that run the chapters."""
    config.html_static_path += [str(STATIC), str(host.STYLE_SHEET)]
    os.environ[host.STATIC_VARIABLE] = "1"
    os.environ[BOOK_URL_VARIABLE] = address_of(app).site
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The fastest for such small models.


def run_chapters_side_by_side(app: Sphinx) -> None:
    """Turns on Sphinx's parallel build, for which Jupyter Book has no option."""
    app.parallel = min(os.cpu_count() or 1, MOST_KERNELS)
    for name in app.extensions.keys() & SAFE_IN_PARALLEL:
        app.extensions[name].parallel_read_safe = True


def share_out_the_chapters(app: Sphinx, environment: Any, pages: list[str]) -> None:
    """Interleaves the pages, or the first processes would get nearly all the slow chapters."""
    pages[:] = [page for first in range(MOST_KERNELS) for page in pages[first::MOST_KERNELS]]


def rerun_when_the_package_changes(app: Sphinx, page: str, source: list[str]) -> None:
    """Makes a page depend on the code that its cells call."""
    for path in files_behind(source[0]):
        app.env.note_dependency(str(path))
