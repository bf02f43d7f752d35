"""One student's automatic result, in the form in which it is stored."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from teachsafe.checks.model import AspectResult, Mistake, Question, Result
from teachsafe.core.links import Section
from teachsafe.grading.intake.choose import Choice
from teachsafe.grading.intake.collect import Submission
from teachsafe.grading.intake.return_names import feedback_name
from teachsafe.grading.marking.judging import Marks
from teachsafe.grading.records.migrations import upgraded
from teachsafe.grading.remarks import Kind, Remark


@dataclass
class Record:
    """What records/<student>.json holds."""

    student: str
    name: str
    file: str  # The student's id as a file name.
    gradebook_id: str
    fingerprint: str = ""  # Of everything that the score depends on.
    digest: str = ""  # Of the last notebook that could be graded.
    questions: dict[str, Any] | None = None  # None: ungradable.
    written: list[str] = field(default_factory=list)  # The written answers that were given.
    answer_digests: dict[str, str] = field(default_factory=dict)  # To find identical answers.
    remarks: list[Remark] = field(default_factory=list)
    source: str = ""  # A Source, or "" in a record from format 1.
    is_anonymous: bool = False
    feedback_name: str = ""  # What the LMS's bulk upload wants this student's feedback called.
    people: list[dict[str, str]] = field(default_factory=list)  # Name and login, from the sheet.
    earlier_score: float | None = None  # What it had before it became ungradable.
    resubmitted: bool = False  # Since the gradebook was last brought up to date.

    @classmethod
    def from_json(cls, text: str) -> "Record":
        """Reads a record of any format. A damaged one raises ValueError, TypeError or KeyError."""
        fields = upgraded(dict(json.loads(text)))
        remarks = [Remark(**each | {"kind": Kind(each["kind"])}) for each in fields.pop("remarks")]
        return cls(**fields, remarks=remarks)

    def to_json(self) -> str:
        return json.dumps(vars(self), default=asdict)

    def set_files(self, submission: Submission, choice: Choice) -> None:
        """Takes in what was handed in this time. The remarks on the code stay with the marks."""
        origin = submission.uploads[0].origin
        self.name, self.source = submission.name, origin.source
        self.is_anonymous = origin.is_anonymous
        self.feedback_name = feedback_name(submission)
        self.remarks = choice.remarks + [each for each in self.remarks if each.kind is Kind.CODE]
        if not choice.plan:
            self._withdraw_marks()

    def set_marks(self, choice: Choice, marks: Marks, fingerprint: str) -> None:
        """Takes in the result of running the chosen notebook."""
        assert choice.plan
        self.resubmitted |= self.digest not in ("", choice.digest)
        self.digest, self.fingerprint = choice.digest, fingerprint
        self.questions = {result.question.id: _stored(result) for result in marks.results}
        self.written = list(choice.plan.written)
        self.answer_digests = choice.plan.answer_digests()
        self.remarks = choice.remarks + marks.remarks
        self.earlier_score = None

    def results(self, questions: Sequence[Question]) -> list[Result]:
        """The stored results as `check()` would report them. There are none if it is ungradable."""
        stored = self.questions or {}
        return [_restored(each, stored[each.id]) for each in questions if each.id in stored]

    def _withdraw_marks(self) -> None:
        """An earlier score must not pass for that of the file which cannot be graded."""
        if self.questions is not None:
            self.earlier_score = sum(each["points"] for each in self.questions.values())
        self.questions, self.fingerprint, self.answer_digests = None, "", {}
        self.remarks = [each for each in self.remarks if each.kind is not Kind.CODE]


def _stored(result: Result) -> dict[str, Any]:
    aspects = [asdict(aspect) for aspect in result.aspects]
    return {"points": result.points, "devices": result.devices, "aspects": aspects}


def _restored(question: Question, stored: dict[str, Any]) -> Result:
    aspects = []
    for aspect in stored["aspects"]:
        if mistake := aspect["mistake"]:
            section = mistake["section"] and Section(**mistake["section"])
            mistake = Mistake(**{**mistake, "section": section})
        aspects.append(AspectResult(**{**aspect, "mistake": mistake}))
    return Result(question, aspects, stored["devices"])
