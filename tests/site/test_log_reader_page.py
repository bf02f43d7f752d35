"""The log reader in Chromium. Python takes seconds to start there, so most tests share a page."""

import importlib.util
import json
import math
import re
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect

from project import ROOT, missing
from teachsafe.cli import main
from teachsafe.toolkit.diagnose.logs import MAX_MEGABYTES

PAGE = "book/your-own-run.html"
FILES = "_static/log-reader"
PATIENCE_MS = 120_000
WHAT_IS_SHOWN = """() => {
    const part = name => document.getElementById(`reader-${name}`);
    const items = name => [...part(name).querySelectorAll("li")].map(each => each.textContent);
    if (part("report").hidden) return part("problem").textContent;
    return {
        shape: part("shape").textContent,
        summary: part("summary").textContent,
        evidence: items("evidence"),
        causes: items("causes"),
        experiment: part("experiment").textContent,
        reading: part("reading").textContent,
        comparison: items("comparison"),
    };
}"""


def diagnose_tests(name):
    """The tests of `diagnose` hold the logs that the page is tried on."""
    spec = importlib.util.spec_from_file_location(name, ROOT / f"tests/toolkit/diagnose/{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


tables, printed, runs = map(diagnose_tests, ["test_log_reader", "test_printed_logs", "test_runs"])


@pytest.fixture(scope="module")
def samples(site):
    if not (site / FILES / "python").is_dir():
        missing("the site has no log reader: install npm, and run `make book`")
    return site / FILES / "samples"


@pytest.fixture(scope="module")
def shared(browser, site_url, samples):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, problems = context.new_page(), []

    def check(request):
        is_plain = request.method == "GET" and not re.search(r"log-reader/.*\?", request.url)
        if not (is_plain and request.url.startswith(site_url)):
            problems.append(f"a request that could carry a log: {request.url}")

    context.on("request", check)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(f"{site_url}/{PAGE}")
    page.locator("#reader").wait_for()
    yield page, problems
    context.close()


@pytest.fixture
def page(shared):
    page, problems = shared
    problems.clear()
    yield page
    assert problems == []


@contextmanager
def answering(page):
    """Waits for the answer to what the block does."""
    page.evaluate("""() => { window.answered = new Promise(resolve => {
        const busy = document.getElementById("reader-busy");
        new MutationObserver(() => busy.hidden && resolve()).observe(busy, {attributes: true});
    }).then(() => (window.answered = true)) }""")
    yield
    page.wait_for_function("window.answered === true", timeout=PATIENCE_MS, polling=10)


def give(page, path):
    with answering(page):
        page.set_input_files("#reader-folder" if path.is_dir() else "#reader-file", path)
    return page.evaluate(WHAT_IS_SHOWN)


def choose(page, menu, name):
    with answering(page):
        page.get_by_label(menu, exact=True).select_option(name)
    return page.evaluate(WHAT_IS_SHOWN)


@pytest.fixture
def command(capsys, monkeypatch):
    """What `teachsafe diagnose` says, in the form of WHAT_IS_SHOWN."""
    monkeypatch.delenv("TEACHSAFE_BOOK_URL", raising=False)

    def run(path, *options):
        with chdir(path.parent):
            status = main(["diagnose", path.name, "--json", *options])
        output, error = capsys.readouterr()
        if status:
            return error.strip().replace("teachsafe: cannot", "Cannot")
        result = json.loads(output)
        keys = ["shape", "summary", "evidence", "causes", "experiment", "reading"]
        comparison = result.get("against", {}).get("evidence", [])
        return {**{key: result[key] for key in keys}, "comparison": comparison}

    return run


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_the_samples_show_three_shapes_and_link_into_the_book(page, samples, command):
    shapes = []
    for button in page.locator("[data-sample]").all():
        with answering(page):
            button.press("Enter")
        shown = page.evaluate(WHAT_IS_SHOWN)
        assert shown == command(samples / button.get_attribute("data-sample"))
        shapes.append(shown["shape"])
        expect(page.locator("#reader-verdict")).to_be_in_viewport()
        expect(page.locator("#reader-plot polyline.training")).to_be_visible()
        address, anchor = page.locator("#reader-reading").evaluate("a => [a.href, a.hash]")
        assert f'id="{anchor[1:]}"' in page.request.get(address).text()
    assert shapes[:2] == ["overfitting", "nonfinite"] and shapes[2] in ("unstable", "nonfinite")


@pytest.mark.parametrize(
    "logs",
    [tables.SAME_RUN, printed.SAME_RUN, {form: log for form, (log, *_) in runs.TWO_RUNS.items()}],
    ids=["tables", "printed", "two runs"],
)
def test_the_page_says_what_the_command_says(page, command, tmp_path, logs):
    for number, (form, content) in enumerate(logs.items()):
        path = write(tmp_path / f"log {number}", content)
        assert give(page, path) == command(path), form


def test_event_files_and_folders(page, command, tmp_path):
    folder = tmp_path / "my runs"
    events = runs.write_events(folder / "a/events.out.tfevents.1", runs.scalars("loss", runs.BAD))
    runs.write_events(folder / "b/events.out.tfevents.2", runs.scalars("loss", runs.GOOD), True)
    write(folder / "c/metrics.csv", tables.PLAIN)
    for path in (write(tmp_path / "renamed", events.read_bytes()), folder):
        assert give(page, path) == command(path)
    assert page.get_by_label("Run", exact=True).locator("option").count() == 4
    assert choose(page, "Run", "b") == command(folder, "--run", "b")


def test_a_drop_and_a_paste(page, command, tmp_path):
    path = write(tmp_path / "run" / "loss.csv", tables.PLAIN)
    devtools = page.context.new_cdp_session(page)
    for dropped in (path, path.parent):
        data = {"items": [], "files": [str(dropped)], "dragOperationsMask": 1}
        with answering(page):
            for kind in ("dragEnter", "dragOver", "drop"):
                event = {"type": kind, "x": 600, "y": 300, "data": data}
                devtools.send("Input.dispatchDragEvent", event)
        assert page.evaluate(WHAT_IS_SHOWN) == command(dropped)

    text = runs.lines("step {s} loss {bad}")
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.get_by_role("button", name="Paste text").focus()
    with answering(page):
        page.keyboard.press("Control+V")
    assert page.evaluate(WHAT_IS_SHOWN) == command(write(tmp_path / "pasted", text))

    page.keyboard.press("Enter")
    page.keyboard.insert_text(tables.PLAIN)
    with answering(page):
        page.get_by_role("button", name="Read this text").click()
    assert page.evaluate(WHAT_IS_SHOWN) == command(path)


def test_columns_are_chosen_from_menus_and_their_names_stay_text(page, command, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    path = write(tmp_path / "log.csv", f"tick,{name},other\n" + runs.lines("{s},{t},{bad}"))
    assert give(page, path).endswith("Choose one in the menu “Training loss”.")
    assert choose(page, "Training loss", name) == command(path, "--train", name)
    expect(page.locator("#reader-used")).to_contain_text(name)
    assert page.locator("#reader img").count() == 0
    choose(page, "Step", "tick")
    options = ["--train", name, "--step", "tick", "--validation", "other"]
    assert choose(page, "Validation loss", "other") == command(path, *options)


def test_a_comparison_with_a_good_run(page, command, tmp_path):
    path = write(tmp_path / "bad.log", runs.lines("step {s} loss {bad}"))
    good = write(tmp_path / "good.log", runs.lines("step {s} loss {t}"))
    alone = give(page, path)
    with answering(page), page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Compare with a good run").click()
        chooser.value.set_files(good)
    assert page.evaluate(WHAT_IS_SHOWN) == command(path, "--against", good.name) != alone
    expect(page.locator("#reader-legend")).to_contain_text("they part at step")
    with answering(page):
        page.get_by_role("button", name="Stop comparing").click()
    assert page.evaluate(WHAT_IS_SHOWN) == alone


def test_what_cannot_be_read_is_told_its_cause(page, command, tmp_path):
    huge = tmp_path / "huge.csv"
    with huge.open("wb") as file:
        file.truncate(MAX_MEGABYTES * 10**6 + 1)
    for path, cause in [
        (write(tmp_path / "empty.log", ""), "it is empty"),
        (write(tmp_path / "plot.png", page.screenshot()), "not a text file"),
        (write(tmp_path / "run.wandb", b":W&B\xe1\xbe\0\1"), "export the loss chart"),
        (huge, f"over {MAX_MEGABYTES} MB"),
    ]:
        assert cause in give(page, path) == command(path)

    growing = write(tmp_path / "growing.csv", tables.PLAIN)
    give(page, growing)
    write(growing, tables.PLAIN + "3500,0.2,1\n")
    assert "changes after it was chosen" in choose(page, "Step", "step")
    assert give(page, growing) == command(growing)


@pytest.mark.parametrize(
    "losses",
    [[1], [0] * 9, [2.3] * 9, [math.nan] * 9, [3, -1, -1e308], [1e-300, 1, 1e308], [0.3, 4, 20]],
    ids=str,
)
def test_an_odd_curve_is_drawn_within_the_axes(page, tmp_path, losses):
    give(page, write(tmp_path / "odd.csv", "loss\n" + "\n".join(map(str, losses))))
    picture = page.locator("#reader-plot svg")
    assert not re.search("NaN|Infinity", picture.inner_html())
    points = picture.locator("polyline").get_attribute("points").split()
    assert len(points) == sum(map(math.isfinite, losses))
    width, height = map(float, picture.get_attribute("viewBox").split()[2:])
    for x, y in (map(float, point.split(",")) for point in points):
        assert 0 < x < width and 0 < y < height
    assert not points or picture.locator(".grid").count() >= 2


def test_a_report_fits_a_dark_phone_and_is_accessible(page, samples):
    give(page, samples / "sweep.jsonl")
    assert serious_findings(page) == []
    page.set_viewport_size({"width": 390, "height": 850})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("#reader-plot svg")).to_have_attribute(
        "viewBox", re.compile(r"^0 0 3\d\d ")
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert serious_findings(page) == []


def test_python_loads_on_first_use_and_a_failure_to_load_is_explained(browser, site_url, samples):
    with browser.new_context() as context:
        asked_for, held = [], []
        context.on("request", lambda request: asked_for.append(request.url))
        context.route("**/pyodide.asm.wasm", lambda route: held.append(route))
        page = context.new_page()
        page.goto(f"{site_url}/{PAGE}", wait_until="networkidle")
        assert not any("/python/" in address for address in asked_for)

        with context.expect_event("request", lambda request: request.url.endswith(".wasm")):
            page.locator("[data-sample]").first.click()
        expect(page.locator("#reader-status")).to_have_text("Loading Python…")
        page.wait_for_function("document.querySelector('#reader progress').value > 0")
        page.get_by_role("button", name="Stop", exact=True).click()
        expect(page.locator("#reader-status")).to_have_text("Stopped.")

        context.route("**/pyodide.asm.wasm", lambda route: route.abort())
        assert "Python did not load" in give(page, samples / "train.log")


def test_a_page_from_disk_or_without_javascript_says_what_to_do(browser, site, site_url, samples):
    for address, has_scripts, advice in [
        (Path(site, PAGE).absolute().as_uri(), True, "make serve"),
        (f"{site_url}/{PAGE}", False, "Turn on JavaScript"),
    ]:
        with browser.new_context(java_script_enabled=has_scripts) as context:
            page = context.new_page()
            page.goto(address)
            assert advice in page.locator(".ts-reader-absent:visible").inner_text()
            expect(page.locator("#reader")).to_be_hidden()
