"""What to run of a student's notebook, and what was learnt about it without running it."""

import ast
import contextlib
import hashlib
from dataclasses import dataclass, field

from teachsafe.grading.notebooks.reader import Cell
from teachsafe.grading.notebooks.statements import Code, Statement
from teachsafe.grading.remarks import Kind, Remark


@dataclass(eq=False)
class Step:
    """One cell to run."""

    cell: Cell | None  # None: a read-only cell, taken from the handout.
    code: Code
    slot: int | None  # Its place in the handout, if it has one.
    statements: list[Statement]  # Those of the code that are to run.

    @property
    def label(self) -> str:
        return f"cell {self.cell.number}" if self.cell else "a cell of the course's"


@dataclass
class Plan:
    """The steps of one notebook in their order. Every dict is keyed by question id."""

    steps: list[Step] = field(default_factory=list)
    answers: dict[str, Step] = field(default_factory=dict)  # The cell that counts.
    attempted: set[str] = field(default_factory=set)
    overwritten: dict[str, Step] = field(default_factory=dict)  # By an import or an assignment.
    written: dict[str, Cell] = field(default_factory=dict)
    # The student's new and changed cells, each with the slot that it follows.
    own_cells: list[tuple[int, Cell]] = field(default_factory=list)
    needed: set[Statement] = field(default_factory=set)  # What the answers may use.
    remarks: list[Remark] = field(default_factory=list)

    def answer_digests(self) -> dict[str, str]:
        """A hash of each attempted answer's code, without its comments and layout."""
        digests = {}
        for name in sorted(self.attempted):
            with contextlib.suppress(RecursionError):
                if trees := [ast.dump(each.tree) for each in self.answers[name].statements]:
                    digests[name] = hashlib.sha256(repr(trees).encode()).hexdigest()
        return digests

    def add_remark(self, text: str, needs_review: bool = False, question: str = "") -> None:
        self.remarks.append(Remark(Kind.CODE, text, needs_review, question))
