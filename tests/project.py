"""Paths and helpers that several test folders share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SITE = Path(os.environ.get("TEACHSAFE_SITE", ROOT / "_build" / "html"))


def missing(reason):
    """Skips on a developer's machine, and fails in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pages():
    """The book's source files, in the order of the table of contents."""
    import yaml

    toc = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))
    names = [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]
    return [next(ROOT.glob(f"{name}.*")).relative_to(ROOT) for name in names]


def lessons():
    """The chapters that have a demo, a prediction and quizzes: not the casebook or the clinic."""
    chapters = [page for page in pages() if page.stem[:2].isdigit()]
    return [page for page in chapters if not page.stem.endswith(("casebook", "clinic"))]


def text_of(path):
    return (ROOT / path).read_text(encoding="utf-8")


def notebook_pages():
    """The pages that are also published as notebooks."""
    return [page for page in pages() if page.suffix == ".ipynb" or _offers_notebook(text_of(page))]


def _offers_notebook(markdown):
    import yaml

    if "```{code-cell}" not in markdown:
        return False
    front_matter = next(yaml.safe_load_all(markdown.partition("\n---\n")[0]))
    return front_matter.get("teachsafe", {}).get("notebook", True)


def stem(path):
    return path.stem


def quick_and_sweep(quick, sweep):
    """Seeds for a parametrized test: a few in every run, and the rest in `make test-full`."""
    return [
        pytest.param(quick, id="quick"),
        pytest.param(sweep, marks=pytest.mark.full, id="sweep"),
    ]


def one_of_each_kind(wrong_answers, mark_for_the_rest):
    """The names of {name: (answer, kind of mistake, ...)}, marked unless first of their kind."""
    firsts = {wrong_answers[name][1]: name for name in reversed(wrong_answers)}.values()
    return [
        pytest.param(name, marks=[] if name in firsts else mark_for_the_rest)
        for name in wrong_answers
    ]
