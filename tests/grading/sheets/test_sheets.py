import csv
import io

import pytest
from classroom import row

from teachsafe.core.errors import InputError
from teachsafe.grading.sheets.filling import fill
from teachsafe.grading.sheets.matching import match_records
from teachsafe.grading.sheets.reading import read_sheet

CANVAS = [
    ["Student", "ID", "SIS Login ID", "Section", "Quiz (7)", "Lab: safe ops (8)", "Current Score"],
    ["", "", "", "", "Manual Posting", "", ""],
    ["    Points Possible", "", "", "", "5.00", "15.00", "(read only)"],
    ["Öne, Alpha", "1011", "aone", "A", "4.50", "", "90"],
    ["Two, Beta", "12", "btwo", "A", "", "3.00", ""],
    ["=Three", "13", "gthree", "A", "", "", ""],
    ["Four, Delta", "14", "dfour", "A", "", "EX", ""],
    ["Five, Echo", "15", "efive", "A", "", "", ""],
]
MOODLE = [
    ["Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Last modified (grade)"],
    ["Participant 1011", "Alpha Öne", "Submitted", "", "30.00", "-"],
    ["Participant 12", "Beta Two", "Submitted", "3.00", "30.00", "-"],
]
TRANSLATED = [
    ["ID", "Vollständiger Name", "Status", "Bewertung", "Bestwertung", "Zuletzt geändert"],
    ["Teilnehmer/in1011", "Alpha Öne", "Abgegeben", "", "100,00", "-"],
    ["Teilnehmer/in12", "Beta Two", "Abgegeben", "", "100,00", "-"],
]


ROWS = [row("1011", 27), row("12", None), row("14", 30), row("EFive", 0), row("99", 30)]


def text(table, **dialect):
    csv.writer(stream := io.StringIO(), **dialect).writerows(table)
    return stream.getvalue()


def filled(tmp_path, data, column=None, rows=ROWS, points=(30,)):
    (path := tmp_path / "sheet.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    sheet = read_sheet(path, "safe_ops", column)
    result = fill(sheet, rows, match_records(sheet, [each.record for each in rows]), *points)
    return list(csv.reader(io.StringIO(result.text))), result.sentences


def test_canvas_gets_scaled_scores_and_everything_else_stays(tmp_path):
    table, remarks = filled(tmp_path, text(CANVAS))
    expected = [list(line) for line in CANVAS]
    expected[3][5], expected[7][5], expected[5][0] = "13.5", "0", "'=Three"
    assert table == expected
    assert remarks == [
        'Filled in "Lab: safe ops (8)" for 2 of 5, scaled from 30 to 15 points.',
        "Ungradable, so left as they were: 12.",
        "Excused, so left as they were: 14.",
        "Not in the sheet: 99.",
        "In the sheet without a submission: =Three (13).",
    ]


@pytest.mark.parametrize("table, grades", [(MOODLE, ["27", "3.00"]), (TRANSLATED, ["90", ""])])
def test_a_moodle_worksheet_is_filled_in_any_language(tmp_path, table, grades):
    found, _ = filled(tmp_path, text(table))
    assert [line[3] for line in found[1:]] == grades
    assert [line[:3] + line[4:] for line in found] == [line[:3] + line[4:] for line in table]


@pytest.mark.parametrize("table", [CANVAS, MOODLE, TRANSLATED])
@pytest.mark.parametrize(
    "save",
    [
        lambda table: text(table).encode("utf-8-sig"),
        lambda table: text(table, delimiter=";").encode("cp1252"),
        lambda table: text(table, delimiter="\t").encode("utf-16"),
        lambda table: "sep=;\n" + text(table, delimiter=";", quoting=csv.QUOTE_ALL),
        lambda table: text(table, lineterminator="\r"),
        lambda table: text([["My class"], [], *(["", *line, ""] for line in table), ["", ""]]),
    ],
)
def test_a_sheet_that_went_through_a_spreadsheet_gives_the_same(tmp_path, table, save):
    assert filled(tmp_path, save(table)) == filled(tmp_path, text(table))


@pytest.mark.parametrize("spelling", ["1011.0", '"1,011"', " 1011 ", "'1011"])
def test_an_id_is_recognised_after_a_spreadsheet_formatted_it(tmp_path, spelling):
    data = text(CANVAS)
    assert filled(tmp_path, data.replace("1011", spelling)) == filled(tmp_path, data)


@pytest.mark.parametrize(
    "maximum", ["60", "60.000", '"60,000"', "60.00000", '"60,00"', "6.00E+01", "６０"]
)
def test_scores_are_scaled_however_the_maximum_is_written_and_wherever(tmp_path, maximum):
    data = text([line[::-1] for line in MOODLE]).replace("30.00", maximum)
    assert filled(tmp_path, data)[0][1][2] == "54"


def test_a_sheet_without_a_maximum_says_so(tmp_path):
    table, remarks = filled(tmp_path, text(CANVAS[:1] + CANVAS[3:]))
    assert table[1][5] == "27" and "states no maximum" in remarks[0]


def test_the_column_can_be_named(tmp_path):
    assert filled(tmp_path, text(CANVAS), "quiz")[0][3][4:6] == ["4.5", ""]


@pytest.mark.parametrize(
    "data, column, words",
    [
        (text(CANVAS).replace("safe ops", "two"), None, "--column"),
        (text(CANVAS), "Exam", "choose from"),
        (text(CANVAS).replace("1011", "1.011E+11"), None, "export it again"),
        (text(CANVAS).replace('"', ""), None, "more cells than headings"),
        (text(CANVAS).replace("15.00", "#REF!"), None, "not one number"),
        (text(MOODLE).replace("30.00", "10", 1), None, "not one number"),
        (text(MOODLE).replace("30.00", '"1,000"'), None, "decimals or thousands"),
        (text(MOODLE, delimiter=";").replace("30.00", "1.000"), None, "decimals or thousands"),
        (text(MOODLE[:1]), None, "no students"),
        (b"PK\x03\x04", None, "save it as CSV"),
        ("a,b\n1,2\n", None, "neither"),
        ("", None, "neither"),
    ],
)
def test_an_unclear_sheet_is_refused(tmp_path, data, column, words):
    with pytest.raises(InputError, match=words):
        filled(tmp_path, data, column)


def test_three_decimals_of_a_small_maximum_are_decimals(tmp_path):
    assert filled(tmp_path, text(MOODLE).replace("30.00", "5.000"))[0][1][3] == "4.5"


@pytest.mark.parametrize(
    "maximum, written, grades",
    [
        ("50", [0, 8], ["42", "20"]),
        ("50", [None, None], ["42", "12"]),
        ("100", [None, 8], ["84", "40"]),
        ("42", [None, None], ["42", "12"]),
        ("84", [None, None], ["84", "24"]),
    ],
)
def test_written_points_count_once_entered_or_if_the_maximum_has_them(
    tmp_path, maximum, written, grades
):
    rows = [row("1011", 42, written=["why"]), row("12", 12, written=["why"])]
    for each, points in zip(rows, written, strict=True):
        if points is not None:
            each.by_hand.points["why"] = points
    data = text(MOODLE).replace("30.00", maximum)
    table, sentences = filled(tmp_path, data, rows=rows, points=(42, 8))
    assert [line[3] for line in table[1:]] == grades
    waiting = [each.label for each, points in zip(rows, written, strict=True) if points is None]
    assert sentences[-1].endswith(f"not marked yet: {'; '.join(waiting)}.") == bool(waiting)


TEAMS = [
    ["Identifier", "Full name", "Status", "Group", "Grade", "Maximum grade"],
    ["Participant 5", "Ada Quill", "Submitted", "Otters", "", "30.00"],
    ["Participant 8", "Bo O'Varga", "Submitted", "Otters", "", "30.00"],
    ["Participant 7", "Cy Marsh", "Submitted", "R&D_2", "", "30.00"],
]


def from_moodle(student, name, score):
    return row(student, score, name=name, source="moodle")


@pytest.mark.parametrize(
    "header", [TEAMS[0], ["ID", "Name", "Status", "Gruppe", "Bewertung", "Bestwertung"]]
)
def test_every_member_gets_the_teams_score(tmp_path, header):
    rows = [from_moodle("7", "Otters", 30), from_moodle("8", "RD 2", 10)]
    table, _ = filled(tmp_path, text([header, *TEAMS[1:]]), rows=rows)
    assert [line[4] for line in table[1:]] == ["30", "30", "10"]


@pytest.mark.parametrize(
    "name, grade",
    [
        *[(name, "9") for name in ["Bo OVarga", "OVarga Bo", "Otters-Bo OVarga", "Participant"]],
        *[(name, "") for name in ["Herons", "Cy Marsh", "Bo", "Bo Marsh"]],
    ],
)
def test_a_moodle_id_whose_name_disagrees_is_refused(tmp_path, name, grade):
    table, sentences = filled(tmp_path, text(TEAMS), rows=[from_moodle("8", name, 9)])
    assert table[2][4] == grade and ("unclear who" in sentences[1]) == (not grade)


@pytest.mark.parametrize(
    "rows",
    [
        [row("12", 9, name="Beta Two", source="moodle")],
        [row("12", 9, name="Beta Two", source="brightspace")],
        [row("12", 9), row("btwo", 8)],
        [row("13", 9)],
    ],
    ids=["Moodle's id", "Brightspace's id", "two files", "one's id and another's login"],
)
def test_an_id_that_may_be_somebody_elses_fills_in_nobody(tmp_path, rows):
    table, sentences = filled(tmp_path, text(CANVAS).replace("efive", "13"), rows=rows)
    assert [line[5] for line in table[3:]] == [line[5] for line in CANVAS[3:]]
    assert "unclear who" in sentences[1]


def test_anonymous_ids_are_explained(tmp_path):
    rows = [row("12", 30, source="canvas", is_anonymous=True)]
    table, sentences = filled(tmp_path, text(CANVAS), rows=rows)
    assert table[4][5] == "3.00" and "Anonymous ids cannot be matched" in sentences[1]


@pytest.mark.parametrize("name, grades", [("Team 1.1", ["9", "9", ""]), ("Team 1 1", ["", "", ""])])
def test_teams_whose_names_differ_only_in_punctuation_are_not_confused(tmp_path, name, grades):
    data = text(TEAMS).replace("Otters", "Team 1.1").replace("R&D_2", "Team 11")
    table, _ = filled(tmp_path, data, rows=[from_moodle("70", name, 9)])
    assert [line[4] for line in table[1:]] == grades
