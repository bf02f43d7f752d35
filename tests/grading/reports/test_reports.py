import io
import zipfile

import nbformat
import pytest
from bs4 import BeautifulSoup
from classroom import row

from teachsafe.checks.engine import questions_of
from teachsafe.checks.model import NOT_ATTEMPTED, Mistake
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.records.gradebook import ByHand
from teachsafe.grading.remarks import Kind, Remark
from teachsafe.grading.reports.class_report import class_report
from teachsafe.grading.reports.feedback import feedback_page, feedback_zip
from teachsafe.grading.reports.grades_csv import grades_csv

HANDOUT, QUESTIONS = load_handout("safe_ops"), questions_of("safe_ops")


def text_of(html):
    return " ".join(BeautifulSoup(html, "html.parser").main.get_text(" ").split())


def section(rows, heading):
    page = BeautifulSoup(class_report("safe_ops", rows, QUESTIONS, []), "html.parser")
    lines = page.find("h2", string=heading).find_next("tbody").select("tr")
    return [[cell.get_text().strip() for cell in line.select("td")] for line in lines]


@pytest.mark.parametrize(
    "kind, question, by_hand, status",
    [
        (Kind.CODE, "masked_mean", ByHand({"masked_mean": 0}), "graded"),
        (Kind.CODE, "", ByHand({"masked_mean": 9}), "graded"),
        (Kind.FILES, "", ByHand({"masked_mean": 9}), "graded"),
        (Kind.CODE, "normalize", ByHand({"masked_mean": 9}), "review"),
        (Kind.IDENTITY, "", ByHand({"masked_mean": 9}), "review"),
        (Kind.CODE, "", ByHand({"a written answer": 8}), "review"),
        (Kind.CODE, "", ByHand(comments={"masked_mean": "Hm."}), "review"),
        (Kind.CODE, "", ByHand({"masked_mean": 9}, outdated=["masked_mean"]), "review"),
    ],
)
def test_a_grade_by_hand_clears_the_review_that_it_answers(kind, question, by_hand, status):
    found = row("a", 0, by_hand, remarks=[Remark(kind, "look", True, question)])
    assert found.status == status and "look" in found.notes


def test_a_grade_by_hand_is_the_one_score_in_the_feedback():
    by_hand = ByHand({"masked_mean": 7.5}, {"masked_mean": "Nearly."})
    text = text_of(feedback_page(HANDOUT, row("a", 2, by_hand, mistake=Mistake("k", "It is 0/0."))))
    assert text.count("7.5 of 10 points") == 2 and "It is 0/0." in text
    assert text.count("Nearly.") == 1 and "0 of" not in text and "automatic:" not in text


def test_a_comment_reaches_the_table_however_many_notes_there_are():
    remarks = [Remark(Kind.CODE, f"note {number}") for number in range(20)]
    found = row("a", 2, ByHand(comments={"masked_mean": "See\nme."}), remarks=remarks)
    assert "comment on masked_mean: See me." in grades_csv([found], QUESTIONS)


def test_what_to_teach_again_has_the_unattempted_and_no_typos():
    mistakes = [
        *[NOT_ATTEMPTED] * 2,
        Mistake("raises", "It raised.", yours="RuntimeError: shapes"),
        Mistake("raises", "It raised.", yours="NameError: name 'valeus' is not defined"),
        Mistake("mask_dtype", "The mask.", yours="AttributeError: no attribute 'summ'"),
        Mistake("undefined", "Not defined.", yours="SyntaxError in cell 3"),
    ]
    rows = [row(str(at), 10, mistake=each) for at, each in enumerate(mistakes)]
    assert section(rows, "What to teach again") == [
        ["2", "masked_mean", "Not attempted."],
        ["1", "masked_mean", "It raised."],
    ]


def test_identical_answers_are_listed_and_change_no_status():
    digests = {"a": "xy", "b": "xy", "c": "zw", "d": "zv", "e": "tu"}
    rows = [
        row(name, 10, answer_digests=dict(zip(["one", "two"], each, strict=True)))
        for name, each in digests.items()
    ]
    assert section(rows, "Identical answers") == [["2", "one, two", "a; b"], ["2", "one", "c; d"]]
    assert {each.status for each in rows} == {"graded"}


def test_the_zip_has_each_students_own_feedback_in_the_form_that_its_name_says():
    rows = [row("1", 3, feedback_name="a.html"), row("2", 4, name="<b>", feedback_name="b.ipynb")]
    with zipfile.ZipFile(io.BytesIO(feedback_zip(HANDOUT, rows))) as archive:
        assert archive.read("a.html").decode() == feedback_page(HANDOUT, rows[0])
        notebook = nbformat.reads(archive.read("b.ipynb").decode(), 4)
    nbformat.validate(notebook)
    html = notebook.cells[0].outputs[0].data["text/html"]
    assert "4 of 10 points" in html and "&lt;b&gt;" in html
