"""Who gets the GPU, and what happens when it fails. Most of the processes here are stand-ins."""

import contextlib
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from classroom import ISOLATION, answer, read_csv, solved, write_files

from teachsafe.checks import devices
from teachsafe.cli import main
from teachsafe.grading import limits, pipeline
from teachsafe.grading.marking.card import Card
from teachsafe.grading.marking.observing import observe_notebook
from teachsafe.grading.notebooks.handout import load_handout
from teachsafe.grading.notebooks.plan import Plan, Step
from teachsafe.grading.notebooks.statements import parse_cell
from teachsafe.grading.sandbox import launcher

RIGHT = {"value": 1}
FULL = {"error": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 MiB"}
BROKEN = {"error": "RuntimeError: CUDA error: device-side assert triggered"}
MISTAKE = {"error": "RuntimeError: Expected all tensors to be on the same device"}
NO_START = launcher.GpuUnusable("CUDA error: out of memory")
CODE = parse_cell("x = 1")
PLAN = Plan([Step(None, CODE, 0, CODE.statements)])


class Scripted:
    """An exam of two questions, whose processes each send what they are told to."""

    def __init__(self, *processes, gpus=("cuda",)):
        self.processes, self.turns = list(processes), []
        self.inputs, self.cases = {"a": b"", "b": b""}, {"a": [1], "b": [1]}
        self.sandbox = self.card = self
        self.assignment, self.gpus, self.timeout, self.turn = "", gpus, 1, None

    @contextlib.contextmanager
    def _turn(self, name):
        assert self.turn is None  # Or it would wait for itself.
        self.turn = name
        yield
        self.turn = None

    def shared(self):
        return self._turn("shared")

    def alone(self):
        return self._turn("alone")

    @contextlib.contextmanager
    def run(self, job):
        self.turns.append(self.turn)
        if isinstance(messages := self.processes.pop(0), Exception):
            raise messages
        yield SimpleNamespace(start_clock=lambda seconds: None, receive=iter(messages).__next__)


@pytest.mark.parametrize(
    "first", [[None, FULL], [None, RIGHT, BROKEN], [FULL["error"]], [BROKEN["error"]], NO_START]
)
def test_a_fault_that_does_not_come_back_alone_on_the_card_leaves_no_trace(first):
    exam = Scripted(first, [None, RIGHT, RIGHT])
    seen = observe_notebook(exam, PLAN)
    assert exam.turns == ["shared", "alone"]
    assert seen.outcomes == {"a": [RIGHT], "b": [RIGHT]}
    assert not seen.errors and not seen.stopped_cells


def test_a_fault_that_comes_back_stays_and_the_next_question_gets_a_new_process():
    exam = Scripted([None, BROKEN], [None, BROKEN, BROKEN], [None, RIGHT])
    assert observe_notebook(exam, PLAN).outcomes == {"a": [BROKEN], "b": [RIGHT]}
    assert exam.turns == ["shared", "alone", "alone"]


def test_a_cell_that_breaks_the_gpu_does_not_cost_the_answers():
    seen = observe_notebook(Scripted([BROKEN["error"]], [BROKEN["error"]], [RIGHT, RIGHT]), PLAN)
    assert seen.outcomes == {"a": [RIGHT], "b": [RIGHT]}
    assert "device-side assert" in str(seen.stopped_cells[PLAN.steps[0]])


def test_a_card_that_cannot_be_used_even_alone_stops_the_run():
    with pytest.raises(launcher.GpuUnusable):
        observe_notebook(Scripted(NO_START, NO_START), PLAN)


@pytest.mark.parametrize("gpus, turn", [(("cuda",), "shared"), ((), None)])
def test_the_answers_own_mistake_is_not_retried(gpus, turn):
    exam = Scripted([None, MISTAKE, RIGHT], gpus=gpus)
    assert observe_notebook(exam, PLAN).outcomes["a"] == [MISTAKE] and exam.turns == [turn]


def test_alone_on_the_card_means_after_those_inside_and_before_those_who_come_later():
    card, events = Card(), []

    def take(turn):
        with getattr(card, turn)():
            events.append(f"{turn} begins")
            time.sleep(0.1)
            events.append(f"{turn} ends")

    threads = [threading.Thread(target=take, args=[turn]) for turn in ("alone", "shared")]
    with card.shared(), card.shared():
        threads[0].start()
        while not card._door.locked() and not events:
            time.sleep(0.01)
        threads[1].start()
        time.sleep(0.1)
        assert events == []
    for thread in threads:
        thread.join()
    assert events == ["alone begins", "alone ends", "shared begins", "shared ends"]


@pytest.mark.parametrize("gpus, expected", [(("cuda",), limits.NOTEBOOKS_PER_GPU), ((), 6)])
def test_few_notebooks_share_one_card(monkeypatch, gpus, expected):
    threads, together = set(), threading.Barrier(expected, timeout=60)

    def run(exam, plan):
        threads.add(threading.get_ident())
        together.wait()
        time.sleep(0.05)

    monkeypatch.setattr(pipeline, "observe_notebook", run)
    monkeypatch.setattr(pipeline, "choose", lambda *args: SimpleNamespace(plan=PLAN))
    monkeypatch.setattr(pipeline, "judge_notebook", lambda *args: None)
    sandbox = SimpleNamespace(gpus=gpus, probe=lambda: None, closing=threading.Event())
    marked = pipeline.mark_submissions(
        range(6 * expected), None, SimpleNamespace(sandbox=sandbox), 6
    )
    assert len(list(marked)) == 6 * expected and len(threads) == expected


@pytest.mark.parametrize("assignment, gpus", [("safe_ops", ("cuda",)), ("checkpoints", ())])
def test_only_an_assignment_with_gpu_cases_gets_the_gpu(monkeypatch, assignment, gpus):
    monkeypatch.setattr(devices, "gpus_present", lambda: ["cuda"])
    monkeypatch.setattr(launcher, "CAN_FORK", False)  # No process is needed.
    with ExitStack() as stack:
        assert pipeline.start_sandbox(load_handout(assignment), False, stack).gpus == gpus


def test_require_gpu_accepts_an_assignment_that_leaves_the_gpu_unused(monkeypatch, tmp_path):
    class Accepted(Exception):
        pass

    def store(*args):
        raise Accepted

    monkeypatch.setattr(devices, "gpus_present", lambda: ["cuda"])
    monkeypatch.setattr(launcher, "CAN_FORK", False)
    monkeypatch.setattr(pipeline, "Store", store)
    folder = write_files(tmp_path / "in", {"a.ipynb": solved()})
    options = ["--out", str(tmp_path / "out"), "--require-gpu", "--no-isolation"]
    with pytest.raises(Accepted):
        main(["grade", "checkpoints", str(folder), *options])


@pytest.mark.slow
def test_a_class_is_graded_down_the_path_that_a_gpu_takes(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "gpus_present", lambda: ["cpu"])
    monkeypatch.setattr(launcher, "CAN_FORK", False)  # Its server would only cost time.
    full = "raise torch.OutOfMemoryError('CUDA out of memory')\n"
    notebooks = {
        "ann.ipynb": solved("import pandas"),
        "bo.ipynb": solved(group_mean=answer("group_mean", full)),
    }
    folder, out = write_files(tmp_path / "in", notebooks), tmp_path / "out"
    assert main(["grade", "safe_ops", str(folder), "--out", str(out), *ISOLATION]) == 0
    ann, bo = read_csv(out / "grades.csv").values()
    assert (ann["status"], ann["score"], ann["notes"]) == ("graded", "30", "")
    assert (bo["status"], bo["score"]) == ("review", "20") and "fault of the GPU" in bo["notes"]
