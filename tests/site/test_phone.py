"""The contents drawer, and the measurement that every page must pass on a phone."""

from legibility import phone_problems
from playwright.sync_api import expect

CHAPTER = "book/08-reproducibility.html"
SPOIL = """() => {
    const frame = [...document.querySelectorAll(".ts-explorer template")].at(-1).content;
    const [first, second] = frame.querySelectorAll("text");
    first.after(first.cloneNode(true));
    second.style.fontSize = "8px";
    document.querySelector(".ts-quiz input").style.height = "20px";
}"""


def test_the_contents_drawer_makes_way_for_the_chosen_section(visit):
    page = visit(CHAPTER, width=390)
    page.locator(".secondary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="Loader workers").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#loader-workers")).to_be_focused()
    expect(page.locator("#loader-workers > h2")).to_be_in_viewport()


def test_the_measurement_finds_faults_even_in_a_frame_that_is_not_shown(visit):
    page = visit(CHAPTER, width=390)
    page.locator(".ts-result").evaluate_all("folds => folds.forEach(each => (each.open = true))")
    assert phone_problems(page) == []
    page.evaluate(SPOIL)
    problems = phone_problems(page)
    assert len(problems) == 3
    for fault in ("is 8.0 px", "overlap", "a target of 20 px"):
        assert any(fault in problem for problem in problems), fault
