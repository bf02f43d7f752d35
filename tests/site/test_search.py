"""People's words find their page, a pasted error its entry, and the chart prints on one sheet."""

import re
import tomllib

import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from project import text_of

ERRORS = "book/errors.html"
TRACEBACK = """Traceback (most recent call last):
  File "/srv/birds/train.py", line 212, in <module>
    loss = criterion(net(spectrogram), species_id)
  File "/opt/venv/lib/python3.12/site-packages/torch/nn/modules/module.py", line 1784, in _call_impl
    return forward_call(*args, **kwargs)
"""
# Other shapes, names and versions than the page's own, with the start of the entry's heading.
PASTED = {
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (64x9216 and 784x128)": "Shapes",
    "RuntimeError: expected scalar type Long but found Int": "Expected scalar type Long",
    "RuntimeError: expected scalar type Half but found Float": "Must have the same dtype",
    "IndexError: Target 1000 is out of bounds.": "Target is out of bounds",
    "RuntimeError: Function 'LogSoftmaxBackward0' returned nan values in its 1th output.": (
        "Function returned nan"
    ),
    "RuntimeError: value cannot be converted to type at::Half without overflow: -1e+30": "Value",
    "RuntimeError: Error(s) in loading state_dict for ResNet:\n\tsize mismatch for head.fc.bias: "
    "copying a param with shape torch.Size([1000]) from checkpoint, the shape in current model "
    "is torch.Size([37]).": "Size mismatch",
    "RuntimeError: Expected all tensors to be on the same device, but found at least two "
    "devices, cuda:0 and cpu!": "Expected all tensors",
    "RuntimeError: Input type (torch.FloatTensor) and weight type (torch.cuda.FloatTensor) should "
    "be the same or input should be a MKLDNN tensor and weight is a dense tensor": "Input type",
    "TypeError: can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the "
    "tensor to host memory first.": "Use Tensor cpu",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.90 GiB.": "CUDA out of memory",
    "AcceleratorError: CUDA error: device-side assert triggered\nFor debugging consider passing "
    "CUDA_LAUNCH_BLOCKING=1": "Device side assert",
    "RuntimeError: Checkpoint runs/detect/train7/weights/last.pt is corrupted with NaN/Inf "
    "weights": "Poisoned tensors",
    "ValueError: 17 of 512 means have nothing to average; repair the data": "Means have nothing",
    "IndexError: Dimension out of range (expected to be in range of [-2, 1], but got 2)": (
        "Dimension out of range"
    ),
    "/opt/venv/lib/python3.12/site-packages/torch/utils/checkpoint.py:87: UserWarning: None of the "
    "inputs have requires_grad=True. Gradients will be None\n  warnings.warn(": "None of the",
    "teachsafe.toolkit.watch.bad_step.BadStep: The loss of batch 4071 is finite, but a gradient is "
    "not.\n\nInf made by sqrt in the backward pass": "BadStep, the loss",
    "out/checkpoint-900: UNREADABLE\n  model-00003-of-00004.safetensors: it is missing, though "
    "model.safetensors.index.json lists it; copy it again or use an earlier checkpoint": "A shard",
}
QUERIES = tomllib.loads(text_of("tests/site/search_queries.toml"))


def search(page, text):
    """Pastes into the search page's box, and returns the links to the results, best first."""
    box = page.locator('.bd-search-container input[name="q"]')
    box.fill(" ".join(text.split()))
    with page.expect_navigation():
        box.press("Enter")
    page.locator(".search-summary").wait_for()
    return page.locator(".ts-results li > a")


def best_results(page, queries):
    """Each query's first result as (heading, anchor), without a page load for each."""
    first = "text => tsSearch.find(text)[0].sections[0]"
    results = page.evaluate(f"queries => queries.map({first})", queries)
    return [(section["heading"], f"#{section['anchor']}") for section in results]


def top_pages(page, queries):
    """The names of the first three pages that each query finds."""
    names = "text => tsSearch.find(text).slice(0, 3).map(result => result.page.name)"
    return dict(zip(queries, page.evaluate(f"all => all.map({names})", list(queries)), strict=True))


def test_peoples_words_reach_their_page_and_no_manual_comes_before_it(visit):
    wanted = QUERIES["tuning"] | QUERIES["second_tuning"]
    for query, names in top_pages(visit("search.html"), wanted).items():
        assert f"book/{wanted[query]}" in names, query
        assert names[0].startswith("book/"), query


def test_names_typing_slips_and_a_teachers_words_find_their_pages(visit):
    wanted = {
        "masked_mean": "book/api",
        "checkpiont corupted": "book/04-checkpoints",
        "CudaOutOfMemory": "book/17-out-of-memory",
        "gradescope": "docs/gradescope",
    }
    for query, names in top_pages(visit("search.html"), wanted).items():
        assert wanted[query] in names[:2], query


def test_the_words_that_people_ask_belong_to_pages_that_exist(site):
    words = tomllib.loads(text_of("src/teachsafe/publish/search_words.toml"))
    assert [name for name in words["asked"] if not (site / f"{name}.html").exists()] == []


def test_an_empty_result_leads_to_the_triage_chart(visit):
    page = visit("search.html")
    assert search(page, "why is my <pizza>").count() == 0
    page.locator("#search-results").get_by_role("link", name="triage chart").click()
    expect(page.locator("article h1")).to_contain_text("Triage chart")


def test_marked_words_can_be_read_in_the_dark_and_the_search_works_from_disk(browser, site):
    with browser.new_context(color_scheme="dark") as context:
        page = context.new_page()
        page.goto(f"{(site / 'search.html').as_uri()}?q=patience")
        page.locator(".ts-results li > a").first.click()
        expect(page.locator("section:target .highlighted").first).to_be_visible()
        options = {"runOnly": ["color-contrast"], "preload": False}
        checked = Axe().run(page, "section:target p .highlighted", options).response
        assert checked["passes"] and not checked["violations"]


def test_a_pasted_traceback_finds_its_entry_first(visit):
    found = best_results(visit("search.html"), [TRACEBACK + message for message in PASTED])
    for (title, _), heading in zip(found, PASTED.values(), strict=True):
        assert title.startswith(heading)


def test_a_few_words_are_enough(visit):
    found = best_results(visit("search.html"), ["inplace operation", "does not require grad"])
    assert [anchor for _, anchor in found] == [
        "#has-been-modified-by-an-inplace-operation",
        "#does-not-require-grad-and-does-not-have-a-grad-fn",
    ]


def test_every_message_that_the_page_shows_finds_its_own_entry(visit, site):
    entries = BeautifulSoup(text_of(site / ERRORS), "html.parser").select("section:has(> h3)")
    wanted = {}
    for entry in entries:
        for tag in entry.select("style"):
            tag.decompose()
        output = entry.select_one(".cell_output").get_text(" ").strip()
        if not output.startswith("Not "):  # That needs other hardware, so PASTED has its message.
            messages = re.split(r"\n(?=(?:Input|Type|Value)Error: )", output)
            wanted |= dict.fromkeys(messages, f"#{entry['id']}")
    assert len(wanted) > 60
    found = best_results(visit("search.html"), list(wanted))
    assert dict(zip(wanted, [anchor for _, anchor in found], strict=True)) == wanted


def test_a_fix_has_a_cell_of_its_own_and_prints_nothing(site):
    cells = BeautifulSoup(text_of(site / ERRORS), "html.parser").select(".cell")
    fixes = [cell for cell in cells if "# The fix:" in cell.get_text()]
    assert len(fixes) > 25
    for cell in fixes:
        code = cell.get_text().strip()
        assert code.startswith("# The fix:") and "caught()" not in code
        assert cell.select_one(".cell_output") is None, code


def test_a_paste_too_long_for_an_address_leads_to_its_entry(visit):
    page = visit("search.html")
    keys = ", ".join(f'"module.backbone.layer{n}.conv.weight"' for n in range(2000))
    message = f"Error(s) in loading state_dict for Net: Unexpected key(s) in state_dict: {keys}."
    search(page, TRACEBACK + message).first.click()
    heading = page.locator("section:target > h3")
    assert heading.inner_text().startswith("Missing keys")
    expect(heading).to_be_in_viewport(timeout=30_000)


def test_other_searches_find_no_entry_and_still_find_chapters(visit):
    page = visit("search.html")
    others = [TRACEBACK + "ZeroDivisionError: float division by zero", "loss NaN", "the loss"]
    assert page.evaluate("queries => queries.flatMap(tsErrors.entriesIn).length", others) == 0
    assert "06-overfitting" in search(page, "early stopping patience").first.get_attribute("href")


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_triage_chart_prints_on_the_two_sides_of_one_sheet(visit, paper):
    page = visit("book/triage.html", scheme="dark")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 2
    page.emulate_media(media="print")
    cells = page.locator("#triage-chart section td")
    assert page.locator("#triage-chart section td:visible").count() == cells.count() > 0
    expect(cells.first).to_have_css("color", "rgb(0, 0, 0)")
