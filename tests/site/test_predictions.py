"""A prediction or a puzzle comes first: its result is folded until the reader answers or asks."""

from collections import Counter

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from project import pages, text_of

CASEBOOK = "book/11-casebook.html"
CASES = 10


def test_each_case_opens_when_it_is_answered_or_asked_for_and_no_other_does(visit):
    page = visit(CASEBOOK)
    cases = page.locator("section:has(> .ts-result)")
    assert [heading.split(":")[0] for heading in cases.locator("> h2").all_inner_texts()] == [
        f"Case {number}" for number in range(1, CASES + 1)
    ]
    solutions = page.locator(".ts-result > p:first-of-type:visible")
    assert solutions.count() == 0
    cases.nth(0).locator(".wrong label").first.click()
    expect(solutions).to_have_count(1)
    cases.nth(1).locator(".ts-result > summary").press("Enter")
    expect(solutions).to_have_count(2)


def test_the_results_print(visit):
    page = visit(CASEBOOK)
    count_open = "() => document.querySelectorAll('.ts-result[open]').length"
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = ({count_open})()))")
    page.pdf()
    assert (page.evaluate("printed"), page.evaluate(count_open)) == (CASES, 0)


def test_the_results_can_be_read_without_javascript(browser, site_url):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{site_url}/{CASEBOOK}")
        after_the_questions = page.locator(".cell:has(.ts-holds-back) ~ p")
        assert after_the_questions.locator("visible=true").count() > CASES
        assert after_the_questions.locator("visible=false").count() == 0


@pytest.fixture(scope="module")
def chapters(site):
    sources = [page for page in pages() if page.stem[:2].isdigit()]
    return [
        BeautifulSoup(text_of(site / each.with_suffix(".html")), "html.parser") for each in sources
    ]


def test_every_prediction_has_its_result_in_its_own_section(chapters):
    for question in (each for chapter in chapters for each in chapter.select(".ts-holds-back")):
        cell = question.find_parent(class_="cell")
        assert len(cell.parent.select(":scope > .cell .ts-holds-back")) == 1, question.legend.text
        assert cell.find_next_sibling("p"), question.legend.text


@pytest.mark.parametrize("kind", [".ts-holds-back", ".ts-quiz:not(.ts-holds-back)"])
def test_neither_its_place_nor_its_length_gives_the_right_option_away(chapters, kind):
    places, longest = Counter(), 0
    for question in (each for chapter in chapters for each in chapter.select(kind)):
        options, right = question.select(".ts-option"), question.select_one(".right")
        places[options.index(right)] += 1
        longest += right is max(options, key=lambda option: len(option.label.text))
    assert all(0.15 < places[place] / places.total() < 0.5 for place in range(3)), places
    assert longest / places.total() < 0.5


def test_no_two_questions_of_a_chapter_have_the_same_text(chapters):
    """A reader's answer is stored under the text of its question."""
    for chapter in chapters:
        questions = Counter(legend.text for legend in chapter.select(".ts-quiz legend"))
        assert [text for text, count in questions.items() if count > 1] == []
