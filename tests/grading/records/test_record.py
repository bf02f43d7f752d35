import json

from project import text_of
from teachsafe.grading.records.record import Record
from teachsafe.grading.remarks import Kind, Remark

FORMAT_1 = "tests/release1/frozen/safe_ops-graded/records/{}.json"


def test_a_record_of_format_1_loses_nothing():
    for student in (11, 12, 13):
        stored = json.loads(text_of(FORMAT_1.format(student)))
        record = Record.from_json(json.dumps(stored))
        doubts = stored.pop("file_doubts") + stored.pop("doubts")
        notes = stored.pop("file_notes") + stored.pop("notes")
        assert [each.text for each in record.remarks if each.needs_review] == doubts
        assert [each.text for each in record.remarks if not each.needs_review] == notes
        assert {name: getattr(record, name) for name in stored} == stored
        assert Record.from_json(record.to_json()) == record


def test_lateness_in_format_1_gets_its_kind():
    record = Record.from_json(text_of(FORMAT_1.format(12)))
    assert [each for each in record.remarks if each.kind is not Kind.CODE] == [
        Remark(Kind.LATE, "late")
    ]
