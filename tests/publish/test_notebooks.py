import nbformat
import pytest

from project import ROOT
from teachsafe.lab import quiz
from teachsafe.publish import notebooks
from teachsafe.publish.portable_links import portable_links


@pytest.mark.parametrize(
    "markdown, unknown, known",
    [
        ("[a](02-nan.md#b)", "a (chapter 2)", "[a](S/book/02-nan.html#b)"),
        ("[`x[0]`](api.md#a_b)", "`x[0]`", "[`x[0]`](S/book/api.html#a-b)"),
        ("[e](../exercises/e/e.ipynb)", "The exercise “E”", "[e](S/exercises/e/e.html)"),
        ("[a](#b)", "a", "[a](S/book/page.html#b)"),
        ("[a](https://example.org/a.md)", None, None),
        ("`layers[0](x)` and\n```\nf[1](y)\n```", None, None),
    ],
)
def test_links_work_away_from_the_site(markdown, unknown, known):
    assert portable_links(markdown, "book/page.md", "") == (unknown or markdown)
    assert portable_links(markdown, "book/page.md", "S") == (known or markdown)


@pytest.mark.parametrize(
    "markdown, words",
    [
        ("in [ship it](../exercises/s/s.ipynb) you write", "in the exercise “Ship it” you write"),
        ("the [mystery runs](../exercises/m/m.ipynb) hide", "the “Mystery runs” hide"),
        ("in [the clinic exercise](../exercises/c/c.ipynb)", "in the clinic exercise"),
        ("Chapter 3: [Clamp it](03-rare-nan.md#clamp-it).", "Chapter 3: “Clamp it”."),
        ("See [Clamp it](03-rare-nan.md#clamp-it).", "See “Clamp it” (chapter 3)."),
        ("[chapter 2](02-nan.md) and [3](03-rare-nan.md)", "chapter 2 and 3"),
        ("the [triage chart](triage.md)", "the triage chart (see the website)"),
    ],
)
def test_without_a_site_a_link_becomes_a_sentence_that_says_where_to_look(markdown, words):
    assert portable_links(markdown, "book/page.md", "") == words


def test_a_rebuild_gives_the_same_notebook():
    page = "book/01-loss-curves.md"
    first, second = (notebooks.runnable(notebooks.read(ROOT / page), page, "") for _ in range(2))
    assert nbformat.writes(first) == nbformat.writes(second)


@pytest.mark.parametrize(
    "page, accelerator",
    [
        ("exercises/safe_ops/safe_ops.ipynb", "GPU"),
        ("exercises/read_curves/read_curves.ipynb", None),
        ("book/01-loss-curves.md", None),
    ],
)
def test_only_an_exercise_with_gpu_cases_asks_colab_for_a_gpu(page, accelerator):
    notebook = notebooks.runnable(notebooks.read(ROOT / page), page, "")
    assert notebook.metadata.get("accelerator") == accelerator


@pytest.mark.parametrize("setting, offered", [("", True), ("teachsafe: {notebook: false}", False)])
def test_a_page_with_code_may_decline_its_notebook(setting, offered, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"---\nfile_format: mystnb\n{setting}\n---\n```{{code-cell}}\n1\n```\n")
    assert (notebooks.read_if_offered(page) is not None) == offered


def published(source):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    return notebooks.runnable(notebook, "book/page.md", "").cells[1]


def test_a_cell_of_questions_shows_no_answer_and_still_asks(monkeypatch):
    shown = []
    monkeypatch.setattr(quiz, "display_html", lambda html, *rest: shown.append(html))
    monkeypatch.setattr(quiz, "unique_id", str)
    source = (
        'quiz("Why?", {"Left": "No.", "Right": "Yes."}, answer=2)\npredict("So?", {"a": "b"}, 1)'
    )
    cell = published(source)
    assert not any(word in cell.source for word in ("answer", "Yes", "Why"))
    assert cell.metadata.jupyter.source_hidden
    exec(source, quiz.ASKERS.copy())
    exec(cell.source, {})
    assert len(shown) == 4 and shown[2:] == shown[:2]


def test_other_code_among_questions_is_refused_and_not_dropped():
    with pytest.raises(ValueError, match="may hold nothing else"):
        published('quiz("Why?", {"a": "b"}, 1)\nprint(1)')
