from dataclasses import replace

import pytest
import sqlalchemy
from bs4 import BeautifulSoup
from classroom import as_bytes, cell, handed_out, record
from nbconvert.filters import markdown2html
from nbgrader.api import Gradebook

from project import text_of
from teachsafe.core.errors import InputError
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.notebooks.planner import make_plan
from teachsafe.grading.notebooks.reader import read_notebook
from teachsafe.grading.records.course_folder import write_notebooks
from teachsafe.grading.records.gradebook import create_gradebook, update_gradebook

HANDOUT = load_handout("safe_ops")


def test_a_full_disk_is_one_sentence_that_costs_no_hand_grade(tmp_path):
    def allow_no_growth(connection, _):
        connection.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk.

    create_gradebook(tmp_path, HANDOUT)
    (tmp_path / "new").mkdir()
    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", allow_no_growth)
    try:
        with pytest.raises(InputError, match="free some space") as updating:
            update_gradebook(tmp_path, HANDOUT, [record(str(each), 1) for each in range(50)])
        with pytest.raises(InputError, match="free some space"):
            create_gradebook(tmp_path / "new", HANDOUT)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", allow_no_growth)
    assert "move" not in str(updating.value) and "\n" not in str(updating.value)
    assert list(update_gradebook(tmp_path, HANDOUT, [record("a", 1)])) == ["a"]


def test_a_damaged_gradebook_is_to_be_restored_not_replaced(tmp_path):
    (tmp_path / "gradebook.db").write_bytes(b"damaged" * 99)
    with pytest.raises(InputError, match="entered by hand, so restore it"):
        update_gradebook(tmp_path, HANDOUT, [])


def test_changed_points_reach_an_existing_gradebook(tmp_path):
    create_gradebook(tmp_path, HANDOUT)
    halved = [replace(slot, points=slot.points / 2) for slot in HANDOUT.slots]
    update_gradebook(tmp_path, replace(HANDOUT, slots=halved), [])
    with Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}") as book:
        assert book.find_assignment("safe_ops").max_score == 15


def test_a_written_answers_code_reads_as_typed_and_its_html_stays_text(tmp_path):
    typed = "If `loss < 1`:\n\n```\na<b\n\n<script>x</script>\n```\n\n<img src=x>\r\r<b>1 < 2</b>"
    handout, notebook = load_handout("mystery_runs"), handed_out("mystery_runs")
    cell(notebook, "explanation")["source"] = typed
    plan = make_plan(handout, read_notebook(as_bytes(notebook), "a.ipynb"), "a.ipynb")
    write_notebooks(tmp_path, "a", handout, plan, [])
    stored = text_of(tmp_path / "autograded/a/mystery_runs/mystery_runs.ipynb")
    (source,) = [
        each.source
        for each in read_notebook(stored.encode(), "").cells
        if "explanation" in each.labels
    ]
    page = BeautifulSoup(markdown2html(source), "html.parser")  # As formgrader renders it.
    assert [each.get_text() for each in page.select("code")] == [
        "loss < 1",
        "a<b\n\n<script>x</script>\n",
    ]
    assert not page.select("script, img, b") and "<b>1 < 2</b>" in page.get_text()
