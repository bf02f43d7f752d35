"""Puts the log reader on the page "Bring your own run". It runs `diagnose` in the browser.

browser_python.py    fetches and packs Python for the browser, as browser_python.toml pins it
in_browser.py        the Python that runs there
sample_logs.py       logs to try it on
static/log-reader/   the scripts, of which main.js says what each does
"""

import os
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup
from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.util import logging

from teachsafe.core.templates import render_html
from teachsafe.publish import browser_python, sample_logs

PAGE = "book/your-own-run"
GOES_BEFORE = '<section id="choose-a-log">'
DOWNLOADS = ".downloads"  # Beside _config.yml. Git ignores it, and `make clean` keeps it.
TEMPLATE = "publish/templates/log_reader.html.jinja"

logger = logging.getLogger(__name__)


def add_to(app: Sphinx) -> None:
    app.connect("env-updated", prepare)


def prepare(app: Sphinx, environment: Any) -> list[str]:
    """Writes the reader's files. Returns its page, so that Sphinx writes that in every build."""
    if app.builder.format != "html" or PAGE not in environment.found_docs:
        return []
    html = write_reader(Path(app.confdir, DOWNLOADS), Path(app.outdir, "_static", "log-reader"))
    app.connect("html-page-context", partial(insert, html))
    return [PAGE]


def write_reader(downloads: Path, folder: Path) -> Markup:
    """Writes Python and the samples into `folder`, and returns the reader's part of the page."""
    try:
        sizes = browser_python.install(downloads, folder / "python")
    except browser_python.Unavailable as cause:
        if os.environ.get("CI"):
            raise SphinxError(f"the log reader is required in CI, but {cause}.") from None
        # A warning would fail the build.
        logger.info(f"No log reader: {cause}. To get it, build once with npm and a network.")
        return render_html(TEMPLATE, sizes=None)
    samples = sample_logs.write_samples(folder / "samples")
    return render_html(
        TEMPLATE, sizes=sizes, samples=samples, width=sample_logs.WIDTH, height=sample_logs.HEIGHT
    )


def insert(html: Markup, app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Puts the reader above the page's first section."""
    if page != PAGE:
        return
    if GOES_BEFORE not in context["body"]:
        raise SphinxError(f"{PAGE} has no {GOES_BEFORE}, before which the log reader goes.")
    context["body"] = context["body"].replace(GOES_BEFORE, f"{html}{GOES_BEFORE}", 1)
    app.add_css_file("log-reader/log-reader.css", priority=910)
    app.add_js_file("log-reader/start.js", loading_method="defer")
