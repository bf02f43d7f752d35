import ast
import json
import re
from functools import cache
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from assignment_rules import sections_of
from bs4 import BeautifulSoup

from project import ROOT, notebook_pages, pages, stem, text_of
from teachsafe.checks.engine import assignment_names, uses_gpu
from teachsafe.core.links import CHAPTERS, Section
from teachsafe.publish import notebooks
from teachsafe.publish.portable_links import portable_links


@cache
def soup(path):
    return BeautifulSoup(text_of(path), "html.parser")


def built(site, source):
    return site / source.with_suffix(".html")


@cache
def anchors(path):
    return {tag["id"] for tag in soup(path).select("[id]")}


def test_every_chapter_and_exercise_is_in_the_contents():
    on_disk = [*ROOT.glob("book/*.md"), *ROOT.glob("exercises/*/*.ipynb"), *ROOT.glob("docs/*.md")]
    assert sorted(path.relative_to(ROOT) for path in on_disk) == sorted(pages())


def test_nothing_else_is_published(site):
    found = {path.relative_to(site).as_posix() for path in site.rglob("*.html")}
    found = {name for name in found if not name.startswith("_static/")}
    wanted = {page.with_suffix(".html").as_posix() for page in pages()}
    assert found == wanted | {"index.html", "genindex.html", "search.html"}
    notebooks = {path.relative_to(site).as_posix() for path in site.rglob("*.ipynb")}
    assert notebooks == {f"notebooks/{page.stem}.ipynb" for page in notebook_pages()}


@pytest.mark.parametrize("source", pages(), ids=stem)
def test_a_pages_links_resolve(site, source):
    path = built(site, source)
    for link in soup(path).select("a[href]"):
        address = urlsplit(link["href"])
        if not address.scheme:
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file(), link
            assert not address.fragment or address.fragment in anchors(target), link
    assert bool(soup(path).select(".ts-download")) == (source in notebook_pages())


def test_the_package_knows_the_chapters(site):
    for number, (name, title) in CHAPTERS.items():
        heading = soup(site / "book" / f"{name}.html").select_one("article h1")
        assert heading.get_text().rstrip("#") == f"{number}. {title}"


def test_every_section_that_the_package_names_exists(site):
    sections = [
        Section(*map(ast.literal_eval, node.args))
        for path in ROOT.glob("src/**/*.py")
        for node in ast.walk(ast.parse(text_of(path)))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") == "Section"
        and node.args
        and all(isinstance(each, ast.Constant) for each in node.args)
    ]
    in_feedback = {section for name in assignment_names() for section in sections_of(name)}
    assert len(sections) > 5 and len(in_feedback) > 5
    for section in {*sections, *in_feedback}:
        page, _, anchor = section.path.partition("#")
        assert (site / page).is_file() and (not anchor or anchor in anchors(site / page)), section


@pytest.mark.parametrize("source", notebook_pages(), ids=stem)
def test_published_notebook_is_portable(site, source):
    raw = json.loads(text_of(site / "notebooks" / f"{source.stem}.ipynb"))
    nbformat.validate(raw)
    notebook = nbformat.reads(json.dumps(raw), 4)
    assert "widgets" not in notebook.metadata
    assert notebook.cells[0].source.startswith("# @title")
    assert notebook.cells[0].metadata.cellView == "form"
    wants_gpu = source.suffix == ".ipynb" and uses_gpu(source.stem)
    assert ("accelerator" in notebook.metadata) == wants_gpu
    for cell in notebook.cells[1:]:
        assert "remove-cell" not in cell.metadata.get("tags", [])
        assert not re.search(r"\]\((?!https?:)[^)]*\.(md|ipynb)|^\s*[!%]pip", cell.source, re.M)


@pytest.mark.parametrize("source", notebook_pages(), ids=stem)
def test_links_of_a_notebook_that_knows_the_site_lead_to_published_sections(site, source):
    for cell in notebooks.read(ROOT / source).cells:
        if cell.cell_type == "markdown":
            text = portable_links(cell.source, source.as_posix(), "SITE")
            for page, anchor in re.findall(r"\]\(SITE/([^)#]+)#?([^)]*)\)", text):
                assert (site / page).is_file(), page
                assert not anchor or anchor in anchors(site / page), (page, anchor)


def solution_passages(path):
    """Each solution's code without layout, as overlapping runs of three lines, or whole."""
    for cell in nbformat.read(path, 4).cells:
        for body in re.findall(r"BEGIN SOLUTION.*?\n(.*?)#+ END SOLUTION", cell.source, re.S):
            lines = [line for line in map(squeeze, body.splitlines()) if line]
            if cell.cell_type == "code":
                yield cell.id, ["".join(lines[at : at + 3]) for at in range(len(lines) - 2 or 1)]


def squeeze(text):
    return re.sub(r"\s+", "", text)


def test_no_page_or_notebook_shows_an_answer(site):
    texts = {source.stem: soup(built(site, source)).get_text() for source in pages()}
    # That manual shows the marker, before the solution of an assignment that it makes up.
    manual = texts.pop("adding-an-assignment").replace("BEGIN SOLUTION", "")
    shown = [manual, *texts.values()]
    for path in [*site.glob("notebooks/*.ipynb"), *ROOT.glob("exercises/*/*.ipynb")]:
        shown += [cell.source for cell in nbformat.read(path, 4).cells]
    everything = squeeze("".join(shown))
    assert everything.count("BEGINSOLUTION") == 0  # `not in` would take minutes to report.
    for path in ROOT.glob("solutions/*/*.ipynb"):
        for name, passages in solution_passages(path):
            # A repaired script shares lines with the broken one, but never all of them.
            assert not passages or not all(each in everything for each in passages), name
