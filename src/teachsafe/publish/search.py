"""Writes what the search page searches: the text of every section, and the words people use.

Sphinx's own index knows only which pages hold a word, so it cannot rank them or name a section.
"""

import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx

WORDS = Path(__file__).with_name("search_words.toml")
INDEX = "search_index.js"  # A script, because a page that is read from disk cannot fetch JSON.
SCRIPTS = (INDEX, "search_terms.js", "search_ranking.js", "search_errors.js", "search.js")
CASEBOOK = "book/11-casebook"

# A score is multiplied by the weight of the first pattern that fits its page. Someone whose run is
# broken needs a lesson before a manual or an exercise that mentions the same words.
PAGE_WEIGHTS = {
    r"book/(index|11-casebook|19-clinic)": 0.65,
    r"book/(\d\d-.*|your-own-run)": 1.0,
    r"book/.*": 0.85,
    r".*": 0.65,
}
# Most of a page's bytes. Taking them out before it is parsed saves most of the time.
PLOTS_AND_TOKENS = re.compile(r"<(template|svg|style|script)\b.*?</\1>|</?span\b[^>]*>", re.S)
NOT_CONTENT = ".headerlink, .ts-launch, .ts-quiz, .ts-explorer, .ts-clinic, .toctree-wrapper"


def add_to(app: Sphinx) -> None:
    app.connect("html-page-context", load_on_the_search_page)
    app.connect("build-finished", write_index)


def load_on_the_search_page(app: Sphinx, page: str, *_: Any) -> None:
    if page == "search":
        for script in SCRIPTS:
            app.add_js_file(script, loading_method="defer")


def write_index(app: Sphinx, error: Exception | None) -> None:
    """Reads the built pages, so that a rebuild also covers those that it left as they were."""
    if error or app.builder.name != "html":
        return
    words = tomllib.loads(WORDS.read_text(encoding="utf-8"))
    pages = [
        {
            "name": name,
            "weight": next(w for kind, w in PAGE_WEIGHTS.items() if re.fullmatch(kind, name)),
            "asked": words["asked"].get(name, []),
            "sections": sections,
        }
        for name in sorted(app.env.found_docs)
        if (sections := sections_of(name, Path(app.outdir, f"{name}.html").read_text("utf-8")))
    ]
    index = {"ignored": words["ignored"].split(), "synonyms": words["synonyms"], "pages": pages}
    script = f"const SEARCH_INDEX = {json.dumps(index, separators=(',', ':'))};\n"
    Path(app.outdir, "_static", INDEX).write_text(script, encoding="utf-8")


def sections_of(name: str, html: str) -> list[dict[str, Any]]:
    """Returns a page's sections, each without its subsections. The first has the page's title."""
    page = BeautifulSoup(PLOTS_AND_TOKENS.sub("", html), "html.parser")
    # An excerpt shows neither code nor the solution of a case, though both can be found.
    solutions = ", .cell:has(.ts-holds-back) ~ :not(section)" if name == CASEBOOK else ""
    for part in page.select(f"article.bd-article :is(pre{solutions})"):
        part["data-unquoted"] = ""
    for part in page.select(NOT_CONTENT):
        part.extract()
    sections = []
    for section in reversed(page.select("article.bd-article section[id]")):
        if heading := section.select_one("h1, h2, h3, h4, h5, h6"):
            sections.append(
                {
                    "anchor": str(section["id"]),
                    "level": int(heading.name[1]),
                    "heading": _take_text([heading]),
                    "unquoted": _take_text(section.select("[data-unquoted]")),
                    "text": _take_text([section]),
                }
            )
    return sections[::-1]


def _take_text(parts: Iterable[Tag]) -> str:
    """Takes the parts out of their page, and returns their text on one line."""
    taken = [part.extract() for part in parts]
    return " ".join(word for part in taken for word in part.get_text().split())
