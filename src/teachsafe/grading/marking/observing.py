"""Runs one planned notebook in the sandbox, and collects what its cells and answers do."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from teachsafe.checks.devices import is_gpu_fault
from teachsafe.grading import limits
from teachsafe.grading.marking.exam import Exam
from teachsafe.grading.notebooks.plan import Plan, Step
from teachsafe.grading.notebooks.statements import Statement
from teachsafe.grading.sandbox.launcher import GpuUnusable
from teachsafe.grading.sandbox.process import Process, Stopped
from teachsafe.grading.sandbox.worker import Job

ToRun = dict[Step, list[Statement]]


@dataclass
class Observations:
    """What came back from a student's processes. None of it can be trusted."""

    outcomes: dict[str, list[Any]] = field(default_factory=dict)  # Per question, per case.
    stopped_answers: dict[str, Stopped] = field(default_factory=dict)
    stopped_cells: dict[Step, Stopped] = field(default_factory=dict)
    errors: dict[Step, str] = field(default_factory=dict)  # The first of each cell.
    met_gpu_fault: bool = False


def observe_notebook(exam: Exam, plan: Plan) -> Observations:
    """Runs the cells and then the answers. Many threads may call this at once.

    A fault of the GPU may be the doing of another notebook that fills the card. So the notebook
    runs again with the card to itself, and only what happens then counts.
    """
    if exam.sandbox.gpus:
        with exam.card.shared(), suppress(GpuUnusable):
            seen = _run_notebook(exam, plan, until_gpu_fault=True)
            if not seen.met_gpu_fault:
                return seen
        with exam.card.alone():
            return _run_notebook(exam, plan)
    return _run_notebook(exam, plan)


def _run_notebook(exam: Exam, plan: Plan, until_gpu_fault: bool = False) -> Observations:
    """Whenever the process stops, a new one starts without the part that stopped it."""
    seen, stops = Observations(), 0
    to_run = {step: step.statements for step in plan.steps}
    while inputs := {name: data for name, data in exam.inputs.items() if name not in seen.outcomes}:
        if until_gpu_fault and seen.met_gpu_fault:
            break
        cells = [(step.code.source, [each.index for each in to_run[step]]) for step in plan.steps]
        with exam.sandbox.run(Job(exam.sandbox.assignment, cells, inputs)) as process:
            if _receive_cells(process, exam.timeout, to_run, seen):
                _receive_answers(process, exam, list(inputs), seen)
                continue
        stops += 1
        if stops == limits.STOPS_BEFORE_SKIPPING:
            for step, statements in to_run.items():
                to_run[step] = [each for each in statements if each in plan.needed]
        if stops == limits.STOPS_BEFORE_GIVING_UP:
            break
    return seen


def _receive_cells(process: Process, timeout: float, to_run: ToRun, seen: Observations) -> bool:
    """Returns whether all cells ran. If not, what stopped the process is taken out of `to_run`."""
    for step, statements in to_run.items():
        if statements:
            process.start_clock(timeout)
        for at in range(len(statements)):
            try:
                error = process.receive()
                if _is_gpu_fault(error):  # After some, nothing works on the GPU any more.
                    seen.met_gpu_fault = True
                    cause = error[: limits.ERROR_CHARACTERS]
                    raise Stopped("crash", f"met a fault of the GPU ({cause})")
                if _is_out_of_memory(error):
                    raise Stopped("limit", "ran out of memory")
            except Stopped as stop:
                seen.stopped_cells.setdefault(step, stop)
                rest = statements[at + 1 :]
                if stop.kind == "timeout":  # The cell has had its time.
                    rest = [each for each in rest if each.is_quick]
                to_run[step] = statements[:at] + rest
                return False
            if error and error != "NotImplementedError":
                seen.errors.setdefault(step, str(error)[: limits.ERROR_CHARACTERS])
    return True


def _receive_answers(process: Process, exam: Exam, names: list[str], seen: Observations) -> None:
    """Takes in each question's outcomes, until one leaves the process unfit for the rest."""
    for name in names:
        process.start_clock(exam.timeout)
        outcomes = seen.outcomes[name] = []
        try:
            for _ in exam.cases[name]:
                outcomes.append(process.receive())
        except Stopped as stop:
            seen.stopped_answers[name] = stop
            return
        errors = [each.get("error") for each in outcomes if isinstance(each, dict)]
        if any(map(_is_gpu_fault, errors)):
            seen.met_gpu_fault = True
            return
        if any(map(_is_out_of_memory, errors)):
            return


def _is_gpu_fault(error: Any) -> bool:
    return isinstance(error, str) and is_gpu_fault(error)


def _is_out_of_memory(error: Any) -> bool:
    """The memory may still be held, so the rest needs a new process."""
    return isinstance(error, str) and ("MemoryError" in error or "t allocate memory" in error)
