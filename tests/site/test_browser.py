import gzip
from functools import cache
from urllib.parse import urlsplit

import pytest
from accessibility import serious_findings
from legibility import phone_problems
from playwright.sync_api import expect

from project import lessons, notebook_pages, pages, stem, text_of

PHONE_WIDTH = 390
MOST_BYTES = 1_000_000  # Compressed, of a page and all that it loads before it is used.


def html(source):
    return source.with_suffix(".html").as_posix()


def open_results(page):
    page.locator(".ts-result").evaluate_all("folds => folds.forEach(each => (each.open = true))")


def move(control):
    """Moves a control as a person would, and returns the way back."""
    kind = control.evaluate("control => control.type")
    if kind == "checkbox":
        control.click()
        return control.click
    if kind == "range":
        at_end = control.evaluate("control => control.value === control.max")
        control.press("ArrowLeft" if at_end else "ArrowRight")
        return lambda: control.press("ArrowRight" if at_end else "ArrowLeft")
    at, count = control.evaluate("control => [control.selectedIndex, control.length]")
    control.select_option(index=(at + 1) % count)
    return lambda: control.select_option(index=at)


@cache
def compressed_size(path):
    return len(gzip.compress(path.read_bytes(), compresslevel=6))


def bytes_loaded(page, site):
    addresses = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
    paths = {site / urlsplit(address).path.lstrip("/") for address in [page.url, *addresses]}
    return sum(map(compressed_size, paths))


def assert_fits_a_phone(page, source):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
    assert phone_problems(page) == []
    if source.stem != "errors":  # Its messages are prose. Elsewhere, output may be a table.
        wrapping = "outputs => outputs.map(each => getComputedStyle(each).whiteSpace)"
        assert set(page.locator(".output.stream pre").evaluate_all(wrapping)) <= {"pre"}


def assert_demos_and_quizzes_respond(page, source):
    explorers, quizzes = page.locator(".ts-explorer").all(), page.locator(".ts-quiz").all()
    if source in lessons():
        assert explorers and len(quizzes) >= 3
        assert page.get_by_text("Predict before you look").count() >= 1
    for explorer in explorers:
        plot = explorer.locator(".ts-view svg")
        start = plot.inner_html()
        for control in explorer.locator(".ts-controls :is(input, select)").all():
            back = move(control)
            assert plot.inner_html() != start
            back()
            assert plot.inner_html() == start
    for quiz in quizzes:
        shown = quiz.locator(".ts-why:visible")
        assert shown.count() == 0
        for kind, verdict in [("wrong", "Not quite."), ("right", "Right.")]:
            quiz.locator(f".{kind} label").first.dispatch_event("click")
            assert shown.inner_text().startswith(verdict)


@pytest.mark.parametrize("source", pages(), ids=stem)
def test_a_page_is_light_responds_and_is_accessible(visit, site, source):
    """One test, because loading a page takes as long as checking it."""
    page = visit(html(source), width=PHONE_WIDTH, scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.add_style_tag(content="* { transition: none !important }")
    open_results(page)
    assert bytes_loaded(page, site) < MOST_BYTES
    assert_fits_a_phone(page, source)
    assert_demos_and_quizzes_respond(page, source)
    assert serious_findings(page, prune=True) == []

    page.set_viewport_size({"width": 1280, "height": 850})
    page.emulate_media(color_scheme="light")
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    assert serious_findings(page) == []


def test_the_phone_menu_opens_and_leads_to_a_chapter(visit):
    page = visit("index.html", width=PHONE_WIDTH)
    page.wait_for_url("**/book/index.html")
    link = page.locator(".bd-docs-nav a", has_text="NaN without warning")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    expect(link).to_be_in_viewport()
    link.click()
    expect(page.locator("article h1")).to_contain_text("NaN without warning")


def test_the_blind_round_judges_a_guess(visit):
    blind = visit("book/01-loss-curves.html").locator("#the-blind-round .ts-explorer")
    blind.get_by_label("Your diagnosis").select_option("learning rate too low")
    expect(blind.locator(".ts-caption")).to_contain_text("Not this one.")
    blind.get_by_label("Your diagnosis").select_option("no non-linearity")
    expect(blind.locator(".ts-caption")).to_contain_text("Right.")
    blind.get_by_label("Run", exact=True).select_option("B")
    expect(blind.get_by_label("Your diagnosis")).to_have_value("not sure yet")
    expect(blind.locator(".ts-caption")).to_contain_text("What is wrong with it?")


@pytest.mark.parametrize("source", [notebook_pages()[0], "exercises/safe_ops/safe_ops.ipynb"])
def test_the_button_downloads_the_runnable_notebook(visit, source):
    page = visit(str(source).rsplit(".", 1)[0] + ".html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download notebook").click()
    assert download.value.suggested_filename.endswith(".ipynb")
    assert "# @title Set-up" in text_of(download.value.path())
