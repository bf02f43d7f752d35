"""The site remembers a reader's answers, cases, chapters and place, and forgets them when asked."""

import json

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect

CHAPTER = "book/08-reproducibility.html"
CASEBOOK = "book/11-casebook.html"
WELCOME = "book/index.html"
FINISHED = "I have finished this chapter"
OUR_KEYS = "Object.keys(localStorage).filter(key => key.startsWith('teachsafe:'))"
REFUSE_STORAGE = """for (const name of ["localStorage", "sessionStorage"]) {
    const get = () => { throw new DOMException("Access is denied.", "SecurityError"); };
    Object.defineProperty(window, name, {get, configurable: true});
}"""


def store(page, entries):
    page.evaluate("entries => Object.assign(localStorage, entries)", entries)


def test_an_answer_follows_its_text_when_the_chapter_is_edited(visit):
    page = visit(CASEBOOK)
    cases = page.locator(".ts-holds-back")
    chosen = [cases.nth(at).locator("label").first for at in range(3)]
    for label in chosen:
        label.click()
    moved_text = chosen[0].inner_text()
    # The next edition, made before the site's scripts run: an option moves, one is reworded, and
    # so is a question.
    page.add_init_script("""document.addEventListener("readystatechange", () => {
        const [first, second, third] = document.querySelectorAll(".ts-holds-back");
        first.append(first.querySelector(".ts-option"));
        second.querySelector("label").append(" Or not.");
        third.querySelector("legend").append(" Why?");
    }, {once: true})""")
    page.reload()
    expect(page.locator(".ts-quiz :checked + label")).to_have_text([moved_text])
    expect(cases.first.locator("input").last).to_be_checked()
    expect(page.locator(".ts-result[open]")).to_have_count(1)


def test_answering_everything_finishes_a_chapter_and_the_reader_has_the_last_word(visit):
    page = visit(CHAPTER)
    box = page.get_by_label(FINISHED)
    ticked = page.locator(".bd-docs-nav a", has=page.get_by_role("img", name="finished"))
    *others, last = page.locator(".ts-quiz").all()
    for quiz in others:
        quiz.locator("label").first.dispatch_event("click")
    expect(box).not_to_be_checked()
    last.locator("label").first.dispatch_event("click")
    page.reload()
    expect(box).to_be_checked()
    expect(ticked).to_contain_text(["8. Results change"])
    box.press("Space")
    last.locator("label").last.dispatch_event("click")
    expect(box).not_to_be_checked()
    expect(ticked).to_have_count(0)


def test_a_returning_reader_continues_and_can_reset(visit, site_url):
    page = visit(WELCOME, width=390)
    panel = page.get_by_role("navigation", name="Your progress")
    expect(panel).to_have_count(0)
    store(page, {"teachsafe:clinic": json.dumps({1: "solved", 2: "missed", 3: "solved"}), "x": "y"})
    page.goto(f"{site_url}/{CASEBOOK}")
    cases = page.locator(".ts-holds-back")
    for at, kind in [(0, "right"), (0, "wrong"), (1, "wrong")]:
        cases.nth(at).locator(f".{kind} label").first.dispatch_event("click")
    section = page.locator("section[id^=case-3]")
    section.evaluate("section => section.scrollIntoView({behavior: 'instant'})")
    page.wait_for_function("localStorage['teachsafe:place'].includes('case-3')")

    page.goto(f"{site_url}/{WELCOME}")
    expect(panel).to_contain_text("0 of 19 chapters, and solved 1 case and 2 clinic patients")
    panel.get_by_role("link", name="Continue: 11. Casebook").click()
    expect(section.locator("h2")).to_be_in_viewport(timeout=30_000)
    page.get_by_label(FINISHED).press("Space")
    page.goto(f"{site_url}/{WELCOME}")
    expect(panel).to_contain_text("Continue: 12. Look inside")
    expect(panel).to_contain_text("1 of 19 chapters")
    assert serious_findings(page) == []

    page.once("dialog", lambda question: question.dismiss())
    panel.get_by_role("button", name="Reset progress").click()
    assert len(page.evaluate(OUR_KEYS)) == 5
    page.once("dialog", lambda question: question.accept())
    panel.get_by_role("button", name="Reset progress").press("Enter")
    expect(page.get_by_text("Your progress has been reset.")).to_be_focused()
    assert (page.evaluate(OUR_KEYS), page.evaluate("localStorage.x")) == ([], "y")
    expect(page.locator(".ts-continue, .ts-tick")).to_have_count(0)


def test_junk_in_storage_is_taken_for_nothing(visit, site_url):
    page = visit(WELCOME)
    junk = {"place": '{"chapter": [7]}', "chapters": "{", "cases": "null", "clinic": '["solved"]'}
    junk["answers:book/08-reproducibility"] = "7"
    store(page, {f"teachsafe:{key}": value for key, value in junk.items()})
    page.reload()
    expect(page.locator(".ts-continue, .ts-tick")).to_have_count(0)
    page.goto(f"{site_url}/{CHAPTER}")
    page.locator(".ts-quiz label").first.click()
    expect(page.locator(".ts-finish")).to_contain_text("You have answered 1 of")


@pytest.mark.parametrize(
    "refusal",
    [REFUSE_STORAGE, "addEventListener('load', () => { Storage.prototype.setItem = null; })"],
    ids=["refused", "full"],
)
def test_a_chapter_works_when_nothing_can_be_stored(visit, site_url, refusal):
    page = visit("genindex.html")
    page.add_init_script(refusal)
    page.goto(f"{site_url}/{CHAPTER}")
    page.locator(".ts-holds-back label").first.click()
    expect(page.locator(".ts-quiz :checked")).to_have_count(1)
    expect(page.locator(".ts-result[open]")).to_have_count(1)
    expect(page.locator(".ts-finish")).to_contain_text("does not let the site keep your progress")
