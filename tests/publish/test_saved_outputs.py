"""What a cell's output looks like in a notebook: live, and saved but not trusted."""

import ast
import base64
import pickle
from xml.etree import ElementTree

import ipywidgets
import nbformat
import pytest
from bs4 import BeautifulSoup
from IPython.core.interactiveshell import InteractiveShell
from nbgrader.utils import get_partial_grade
from safe_ops_answers import RIGHT, namespace
from traitlets.config import Config

from teachsafe import check
from teachsafe.checks import notebook
from teachsafe.lab import explorer, host, plots, quiz


@pytest.fixture
def shown(monkeypatch):
    pages = []

    def keep(bundle, raw):
        pages.append(BeautifulSoup(bundle["text/html"], "html.parser"))

    monkeypatch.setattr(host, "display", keep)
    return pages


def test_a_plot_has_an_image_that_stands_in_for_it(shown):
    plots.show(plots.curves({"training": [3.0, 2.0, 1.0]}), "It <falls>.")
    assert shown[0].svg.find_parent(hidden="hidden")
    image = shown[0].select_one("[data-ts-stand-in] img")
    drawing = ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
    assert drawing.tag == "{http://www.w3.org/2000/svg}svg" and image["alt"] == "It <falls>."
    assert "step" in "".join(drawing.itertext())


def test_a_quiz_keeps_its_verdicts_folded_without_a_style_sheet(shown):
    quiz.quiz("Why?", {"Left": "No.", "Right": "Yes."}, answer=2)
    shown[0].find(hidden="hidden").decompose()
    folds = {each.summary.text: each.extract().blockquote.text for each in shown[0]("details")}
    assert folds == {"Left": "Not quite. No.", "Right": "Right. Yes."}
    assert shown[0].text.strip() == "Question: Why?"


def test_a_demo_is_displayed_as_ipywidgets_would_but_with_a_sentence(monkeypatch):
    box, bundles = ipywidgets.VBox(), []
    monkeypatch.setattr(explorer, "live_explorer", lambda draw, controls: box)
    monkeypatch.setattr(explorer, "display", lambda bundle, raw: bundles.append(bundle))
    explorer.explore(print)
    sentence = "An interactive plot. Run this cell again to use it."
    assert bundles == [{**box._repr_mimebundle_(), "text/plain": sentence}]


def test_the_site_gets_no_stand_in(shown, monkeypatch):
    monkeypatch.setenv(host.STATIC_VARIABLE, "1")
    host.display_html("<p>a</p>", "b")
    assert str(shown[0]) == "<p>a</p>"


@pytest.fixture
def result_of():
    """result_of(code) runs a cell in IPython, and returns the forms of its last value."""
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.display_formatter.active_types = shell.display_formatter.format_types
    shell.user_ns.update(namespace(*RIGHT["masked prints and warns"]), check=check)
    forms = []
    shell.displayhook.write_format_data = lambda data, metadata: forms.append(data)

    def run_cell(code):
        shell.run_cell(code).raise_error()
        return forms.pop()

    yield run_cell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_no_bare_number_trails_a_report_and_nbgrader_still_reads_it(result_of):
    data = result_of('(points := check("safe_ops", "masked_mean"))')
    assert BeautifulSoup(data["text/html"], "html.parser").text == ""
    assert get_partial_grade(nbformat.v4.new_output("execute_result", data), 30) == 10
    assert result_of("points") == {"text/plain": "10.0"}
    assert result_of("points / 4 + 1") == {"text/plain": "3.5"}
    saved = result_of("import pickle; pickle.dumps(points)")["text/plain"]
    assert type(pickle.loads(ast.literal_eval(saved))) is float
    assert "In all: 10 of 30 points" in result_of('check("safe_ops")')["text/html"]


def test_a_notebook_says_where_the_checks_of_another_exercise_are(monkeypatch, tmp_path):
    monkeypatch.setattr(notebook, "PACKAGE", tmp_path)
    with pytest.raises(ValueError, match="choose from .* open that exercise's notebook"):
        check("another")
