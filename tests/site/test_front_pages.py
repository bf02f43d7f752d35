"""The welcome page's demo and gallery, and the triage one question at a time."""

import re

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect

from project import text_of

WELCOME, TRIAGE = "book/index.html", "book/triage.html"
LAPTOP = {"width": 1366, "height": 650}  # What a browser leaves of a screen 768 pixels high.
# Takes every path through the questions, and returns the text that each one ends with.
WALK = """async () => {
    const open = (address) => new Promise((done) => {
        addEventListener("hashchange", done, { once: true });
        location.hash = address;
    });
    const choices = () => [...document.querySelectorAll(".ts-triage li > a[href^='#']")]
        .map((link) => [link.hash, link.textContent]);
    const ends = [];
    for (const [section] of choices()) {
        await open(section);
        for (const [row, result] of choices()) {
            await open(row);
            ends.push([result, document.querySelector("[data-slot=meaning]").textContent]);
        }
    }
    return ends;
}"""


def question(page):
    return page.locator(".ts-triage h2")


def choose(page, text):
    page.locator(".ts-triage").get_by_role("link", name=text).click()


@pytest.fixture
def from_disk(browser, site):
    """Opens a page as a file, with or without JavaScript."""
    pages = []

    def open_page(path, scripts):
        pages.append(browser.new_page(java_script_enabled=scripts, viewport=LAPTOP))
        pages[-1].goto((site / path).resolve().as_uri())
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()


@pytest.mark.parametrize("scripts", [True, False])
def test_the_demo_is_on_the_first_screen_and_breaks_in_one_click(from_disk, scripts):
    page = from_disk(WELCOME, scripts)
    box = page.locator(".ts-break").bounding_box()
    assert box["y"] + box["height"] < LAPTOP["height"]
    assert page.get_by_role("link", name="Download notebook").count() == 0
    frame = page.locator(".ts-break-frame:visible")
    assert "The loss falls" in frame.inner_text()
    page.get_by_text("Raise the learning rate").click()
    curves = set()
    for headline in ["explodes", "never moves", "stalls", "spikes"]:
        assert f"The loss {headline}." in frame.inner_text()
        curves.add(frame.locator("polyline.broken").get_attribute("points"))
        page.keyboard.press("ArrowDown")
    assert len(curves) == 4


def test_a_curve_of_the_gallery_leads_to_its_experiment(visit):
    page = visit(WELCOME)
    card = page.get_by_role("link", name="Spikes again and again")
    curve = card.locator("polyline").get_attribute("points")
    card.click()
    page.wait_for_url(f"**/{TRIAGE}#the-loss-spikes")
    expect(question(page)).to_have_text("The loss spikes")
    expect(page.locator(f'.ts-triage polyline[points="{curve}"]')).to_have_count(1)
    page.get_by_role("button", name="Back").click()
    expect(question(page)).to_have_text("What do you see?")
    assert page.locator(".ts-triage .ts-cards svg.ts-outline").count() == 10
    page.go_back()
    page.wait_for_url(f"**/{WELCOME}")


def test_the_questions_follow_back_and_the_browsers_history(visit):
    page = visit(TRIAGE, width=390, scheme="dark")
    assert page.locator("#triage-chart table:visible").count() == 0
    choose(page, "A level line from the start")
    expect(question(page)).to_have_text("The loss is flat")
    expect(question(page)).to_be_focused()
    expect(question(page)).to_be_in_viewport()
    assert serious_findings(page) == []
    choose(page, "Normal, and the baseline wins")
    expect(question(page)).to_have_text("Normal, and the baseline wins")
    assert serious_findings(page) == []
    choose(page, "The loss stalls")
    expect(question(page)).to_have_text("The loss stalls")
    page.reload()
    page.get_by_role("button", name="Back").click()
    expect(question(page)).to_have_text("Normal, and the baseline wins")
    page.go_back()
    expect(question(page)).to_have_text("The loss is flat")
    page.go_forward()
    choose(page, "Start again")
    expect(question(page)).to_have_text("What do you see?")


def test_the_questions_reach_every_row_of_the_chart(visit):
    page = visit(f"{TRIAGE}#no-such-section")
    rows = page.locator("#triage-chart section tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    source = text_of("book/triage.md").split("\n## ", 1)[1]
    assert len(rows) == len(re.findall(r"^\| (?!Result \|)", source, re.M))
    assert sorted(page.evaluate(WALK)) == sorted(rows)


def test_a_row_without_a_link_gets_the_link_of_its_section(visit):
    page = visit(f"{TRIAGE}#generation-never-stops--a-high-probability")
    page.get_by_role("link", name="Skip to main content").press("Enter")
    expect(question(page)).to_be_focused()
    choose(page, "15: A model that never stops")
    page.wait_for_url("**/15-language-models.html#a-model-that-never-stops")


def test_the_whole_chart_opens_at_the_same_section_and_leads_back(from_disk):
    page = from_disk(TRIAGE, scripts=True)
    choose(page, "Memory that runs out")
    choose(page, "Show the whole chart")
    expect(page.locator("#out-of-memory > h2")).to_be_in_viewport()
    page.get_by_role("link", name="one question at a time").click()
    expect(question(page)).to_have_text("What do you see?")


def test_without_scripts_the_triage_is_the_chart(from_disk):
    page = from_disk(TRIAGE, scripts=False)
    assert page.locator("#triage-chart td:visible").count() == page.locator("td").count() > 100
