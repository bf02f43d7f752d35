"""Looks a planned notebook over: is it this assignment's, and is anything about it odd?"""

import re

from teachsafe import __version__
from teachsafe.grading.notebooks.handout import Handout, Role
from teachsafe.grading.notebooks.plan import Plan
from teachsafe.grading.notebooks.reader import Notebook
from teachsafe.grading.remarks import Ungradable

CHECK_CALL = re.compile(r"\bcheck\(\s*[\"'](\w{1,40})[\"']")
COLAB_TOOLS = re.compile(r"^[^#\n]*(google\.colab|get_ipython\()", re.M)
CHECKER_INTERNALS = re.compile(r"teachsafe(\.| import.{1,80})(checks|grading)|off_limits")


def check_identity(plan: Plan, handout: Handout, notebook: Notebook, filename: str) -> None:
    """Raises Ungradable for another notebook, and asks for a review if that is not clear."""
    ours, questions = handout.assignment, handout.question_ids
    claims = [notebook.assignment] if notebook.assignment else []
    claims += [name for cell in notebook.cells for name in CHECK_CALL.findall(cell.source)]
    is_labelled = any(label in questions for cell in notebook.cells for label in cell.labels)
    is_complete = len(plan.answers) == len(questions)
    looks_like_ours = ours in claims if claims else is_labelled or is_complete
    if plan.answers and looks_like_ours:
        return
    if claims and ours not in claims and not is_complete:
        raise Ungradable(f"{filename} is the notebook of {claims[0]}, not of {ours}")
    if not plan.answers:
        raise Ungradable(
            f"{filename} holds no answer to {ours}: it defines none of {', '.join(questions)}"
        )
    plan.add_remark(f"{filename} may not be the {ours} notebook", needs_review=True)


def note_oddities(plan: Plan, handout: Handout, notebook: Notebook) -> None:
    """Adds a remark for each cell that will not run here as it did for the student."""
    if notebook.version not in ("", __version__):
        plan.add_remark(f"made with teachsafe {notebook.version}, graded with {__version__}")
    lines_handed_out = {line for slot in handout.slots for line in slot.source.splitlines()}
    for step in plan.steps:
        if not step.cell:
            continue
        if step.code.had_magics:
            plan.add_remark(f"{step.label} ran without its shell commands and magics")
        if COLAB_TOOLS.search(step.code.source):
            plan.add_remark(f"Colab's own tools in {step.label} did nothing")
        if step.code.syntax_error:
            is_answer_cell = step.slot is not None and handout.slots[step.slot].role is Role.ANSWER
            answered = [name for name, answer in plan.answers.items() if answer is step]
            plan.add_remark(
                f"{step.label} has a syntax error ({step.code.syntax_error})",
                needs_review=is_answer_cell or bool(answered),
                question=answered[0] if len(answered) == 1 else "",
            )
        own_lines = set(step.code.source.splitlines()) - lines_handed_out
        if any(map(CHECKER_INTERNALS.search, own_lines)):
            plan.add_remark(f"{step.label} reaches into the checker", needs_review=True)
