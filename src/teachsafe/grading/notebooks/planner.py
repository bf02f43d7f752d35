"""Lines a student's notebook up with the one handed out, and decides what to run."""

import ast
import re
from copy import copy
from functools import cache

from teachsafe.grading.notebooks import review
from teachsafe.grading.notebooks.handout import Handout, Role, Slot
from teachsafe.grading.notebooks.plan import Plan, Step
from teachsafe.grading.notebooks.reader import Cell, Notebook
from teachsafe.grading.notebooks.statements import Statement, needed_for, parse_cell

_parse_handout_cell = cache(parse_cell)  # They are the same for the whole class.

STUB = "raise NotImplementedError()"  # What nbgrader puts in place of a solution.


def make_plan(handout: Handout, notebook: Notebook, filename: str) -> Plan:
    """Plans the run of a notebook, or raises Ungradable if it is not this assignment's."""
    plan = Plan()
    _add_steps(plan, handout, notebook.cells)
    for at, slot in enumerate(handout.slots):
        if slot.role is Role.ANSWER:
            _find_answer(plan, slot, at)
    review.check_identity(plan, handout, notebook, filename)
    _skip_unused_experiments(plan, handout)
    review.note_oddities(plan, handout, notebook)
    return plan


def _add_steps(plan: Plan, handout: Handout, cells: list[Cell]) -> None:
    """Takes the student's cells in their order, with the read-only cells restored among them.

    A read-only cell runs before the first student's cell that stands after it in the handout. If
    the student moved or edited it, it runs once more where theirs is, which undoes the edit.
    `at` and `place` are indices into `handout.slots`.
    """
    to_restore = [at for at, slot in enumerate(handout.slots) if slot.role is Role.READ_ONLY]

    def restore_up_to(place: int) -> None:
        while to_restore and to_restore[0] <= place:
            at = to_restore.pop(0)
            code = _parse_handout_cell(handout.slots[at].source)
            plan.steps.append(Step(None, code, at, code.statements))

    restore_up_to(handout.slots.index(handout.with_role(Role.ANSWER)[0]))
    place = 0  # The slot of the last cell that had one.
    for cell, at in zip(cells, _match_slots(handout, cells), strict=True):
        role, is_unchanged = None, False
        if at is not None:
            place, role = at, handout.slots[at].role
            is_unchanged = cell.source.strip() == handout.slots[at].source.strip()

        is_course_text = role is Role.TEXT and not cell.is_code
        if role is Role.WRITTEN and not is_unchanged:
            plan.written[handout.slots[place].name] = cell
        elif not is_unchanged and not is_course_text:
            plan.own_cells.append((place, cell))

        restore_up_to(place - 1)
        is_restored_anyway = role is Role.READ_ONLY and is_unchanged
        if role is Role.ANSWER or (cell.is_code and not is_restored_anyway):
            code = (_parse_handout_cell if is_unchanged else parse_cell)(cell.source)
            statements = [each for each in code.statements if not _is_check_call(each)]
            plan.steps.append(Step(cell, code, at, statements))
        if role is Role.READ_ONLY and at not in to_restore:
            to_restore.insert(0, place)  # Where it stands now, and after any edits to it.
        restore_up_to(place)
    restore_up_to(len(handout.slots))


def _match_slots(handout: Handout, cells: list[Cell]) -> list[int | None]:
    """Finds each cell's place in the handout: by metadata, then by id, then by its text."""
    by_label = {slot.name: at for at, slot in enumerate(handout.slots)}
    by_text = {slot.source.strip(): at for at, slot in enumerate(handout.slots)}
    places: list[int | None] = []
    for cell in cells:
        found = [by_label[label] for label in cell.labels if label in by_label]
        places.append(found[0] if found else by_text.get(cell.source.strip()))
    # A written answer without labels is the text that follows its question.
    for at, slot in enumerate(handout.slots):
        if slot.role is Role.WRITTEN and at not in places and at - 1 in places[:-1]:
            after = places.index(at - 1) + 1
            if places[after] is None and not cells[after].is_code:
                places[after] = at
    return places


def _is_check_call(statement: Statement) -> bool:
    match statement.tree:
        case ast.Expr(ast.Call(ast.Name("check"), [ast.Constant(str()), *_])):
            return True
    return False


def _find_answer(plan: Plan, slot: Slot, at: int) -> None:
    """The last cell that defines the question's name counts, unless it is the unfilled stub."""
    name = slot.name
    for step in plan.steps:
        if not step.cell:
            continue
        setting = [each for each in step.statements if name in each.sets]
        if not step.cell.is_code and step.slot == at and name in plan.attempted:
            step.statements = []
        elif _differ_from_stub(setting, slot):
            plan.overwritten.pop(name, None)
            is_rewritten = isinstance(setting[-1].tree, ast.FunctionDef | ast.ClassDef)
            if not is_rewritten and (name in plan.attempted or len(setting) > 1):
                plan.overwritten[name] = step
            plan.answers[name] = step
            plan.attempted.add(name)
        elif setting and name in plan.attempted and plan.answers[name] is not step:
            # The answer was typed above, and the cell as handed out would undo it.
            step.statements = [each for each in step.statements if each not in setting]
            plan.add_remark(f"the unfilled {name} in {step.label} was left out")
    if name not in plan.answers:
        _find_cell_meant_as_answer(plan, slot, at)


def _find_cell_meant_as_answer(plan: Plan, slot: Slot, at: int) -> None:
    """Nothing new defines the name: the cell is unfilled, renames it or has a syntax error."""
    name = slot.name
    definition = re.compile(rf"^[ \t]*((def|class) +{name}\b|{name} *=)", re.M)
    candidates = [step for step in plan.steps if step.cell and step.slot == at]
    candidates += [step for step in plan.steps if step.cell and definition.search(step.cell.source)]
    if not candidates:
        return
    broken = [step for step in candidates if step.code.syntax_error]
    plan.answers[name] = (broken or candidates)[-1]
    statements = candidates[-1].statements
    # Lines beside a starter are probes. Lines beside a stub may be an answer that lost its indent.
    has_starter = any(
        name in each.sets and STUB not in ast.unparse(each.tree) for each in statements
    )
    if broken or (_differ_from_stub(statements, slot) and not has_starter):
        plan.attempted.add(name)


def _differ_from_stub(statements: list[Statement], slot: Slot) -> bool:
    """Whether any of the statements is not one of the answer cell as it was handed out."""
    if not statements:
        return False
    stub = {ast.dump(tree) for tree in _unfilled_forms(slot)}
    try:
        return any(ast.dump(each.tree) not in stub for each in statements)
    except RecursionError:
        return True


def _unfilled_forms(slot: Slot) -> list[ast.stmt]:
    """The answer cell's statements, and for a starter also the stub that may stand in for it.

    A notebook has that stub if it was handed out before the cell had a starter, or was made by
    nbgrader without this project's settings.
    """
    forms = [each.tree for each in _parse_handout_cell(slot.source).statements]
    if STUB not in slot.source:
        for function in [copy(tree) for tree in forms if isinstance(tree, ast.FunctionDef)]:
            function.body = ast.parse(STUB).body
            forms.append(function)
    return forms


def _skip_unused_experiments(plan: Plan, handout: Handout) -> None:
    """The handout's own experiments can be slow, so they run only if something uses them."""
    statements = [each for step in plan.steps for each in step.statements]
    plan.needed = needed_for(handout.question_ids, statements)
    handed_out = {slot.source.strip() for slot in handout.with_role(Role.EXPERIMENT)}
    experiments = {
        step for step in plan.steps if step.cell and step.cell.source.strip() in handed_out
    }
    if not experiments:
        return
    own_steps = [step for step in plan.steps if step.cell and step not in experiments]
    used = {name for step in own_steps for each in step.statements for name in each.uses}
    wanted = plan.needed | needed_for(used, statements)
    for step in experiments:
        step.statements = [each for each in step.statements if each in wanted]
