import json
import linecache
import pickle
from dataclasses import replace

import pytest
import torch
from extra_assignments import installed

from teachsafe.checks import devices, engine
from teachsafe.checks.model import Case, Mistake, Question
from teachsafe.core.links import Section

QUESTION = Question(
    id="answer",
    points={"values": 1},
    cases=lambda seed: [Case("values", {"n": n}, f"answer({n})", on_gpu=True) for n in range(3)],
    observe=lambda answer, inputs: answer(inputs["n"], inputs["device"]),
    judge=lambda case, seen: None,
    section=Section(3),
)
ASSERTED = "CUDA error: device-side assert triggered\nCUDA kernel errors might be asynchronously"


def only_mistake(namespace, question=QUESTION, gpus=()):
    (mistake,) = engine.evaluate(question, namespace, 0, gpus).mistakes
    return mistake


@pytest.fixture
def cell(monkeypatch):
    """Runs source text as a notebook does, or as `exec` does, which keeps no source."""

    def run(source, keep_source=True):
        if keep_source:
            entry = (len(source), None, source.splitlines(True), "<cell>")
            monkeypatch.setitem(linecache.cache, "<cell>", entry)
        namespace = {"__name__": "__main__", "torch": torch}
        exec(compile(source, "<cell>", "exec"), namespace)
        return namespace

    return run


def test_a_case_whose_cpu_twin_raised_never_reaches_the_gpu():
    on_gpu = []

    def answer(n, device):
        if device == "cuda":
            on_gpu.append(n)
        elif n == 1:
            raise IndexError("index out of range in self")
        return device

    sent = pickle.dumps([case.inputs for case in engine.draw(QUESTION, 0, ["cuda"])])
    first, skipped, last = engine.observe_cases(QUESTION, {"answer": answer}, pickle.loads(sent))
    assert on_gpu == [0, 2]
    assert first == last == {"value": "cuda"}
    assert json.loads(json.dumps(skipped))["error"] == "IndexError: index out of range in self"
    assert only_mistake({"answer": answer}, gpus=["cuda"]).kind == "raises"
    assert 1 not in on_gpu


@pytest.mark.parametrize(
    "error, advice",
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB"), "Run the check"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"), "Run the check"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"), "Run the check"),
        (RuntimeError("HIP error: invalid device function"), "Run the check"),
        (RuntimeError(ASSERTED), "Restart the runtime"),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), "Restart the"),
    ],
)
def test_a_gpu_fault_is_not_called_the_learners(error, advice):
    def answer(n, device):
        if device == "cuda":
            raise error

    blaming = replace(QUESTION, explain_error=lambda case, error: Mistake("blame", "Yours."))
    mistake = only_mistake({"answer": answer}, blaming, ["cuda"])
    assert mistake.kind == "gpu_fault" and advice in mistake.message
    assert str(error) in mistake.yours


@pytest.mark.parametrize(
    "text",
    [
        "RuntimeError: Expected all tensors to be on the same device, but found cuda:0 and cpu!",
        "AssertionError: Torch not compiled with CUDA enabled",
        "RuntimeError: No CUDA GPUs are available",
        "NotImplementedError: \"addmm_cuda\" not implemented for 'Long'",
        "RuntimeError: DefaultCPUAllocator: can't allocate memory",
        "ValueError: relationship error",
    ],
)
def test_an_answers_own_error_is_no_gpu_fault(text):
    assert not devices.is_gpu_fault(text)


def test_a_mac_gets_the_simulation(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert engine.evaluate(QUESTION, {"answer": max}, 0).devices == [devices.SIMULATED]


def test_the_cpu_can_stand_in_for_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "gpus_present", lambda: ["cpu"])
    result = engine.evaluate(QUESTION, {"answer": lambda n, device: n}, 0)
    assert (result.devices, result.points) == (["cpu"], 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", engine.assignment_names())
def test_uses_gpu_is_true_to_the_cases(name):
    cases = [case for question in engine.questions_of(name) for case in question.cases(0)]
    assert engine.uses_gpu(name) == any(case.on_gpu for case in cases), "set USES_GPU"


@pytest.mark.parametrize("on_gpu", [False, True])
def test_an_assignment_in_one_file_need_not_declare_its_gpu_cases(on_gpu, tmp_path):
    source = (
        "from teachsafe.checks.model import Case, Question\n"
        f"cases = lambda seed: [Case('values', dict(), '', on_gpu={on_gpu})]\n"
        "QUESTIONS = (Question('answer', dict(values=1), cases, print, print),)\n"
    )
    with installed({"one_file.py": source}, tmp_path):
        assert engine.uses_gpu("one_file") == on_gpu


@pytest.mark.parametrize("keep_source", [True, False])
@pytest.mark.parametrize(
    "body, kind",
    [
        ("raise NotImplementedError()\n    return abs(n)", "leftover_stub"),
        ("raise NotImplementedError\n    total = n + n\n    return total", "leftover_stub"),
        ("raise NotImplementedError()\n    return n.real", "leftover_stub"),
        ('"""Text."""\n    # YOUR CODE HERE\n    raise NotImplementedError()', "not_attempted"),
        ("raise NotImplementedError()\n    pass", "not_attempted"),
        ("if device:\n        raise NotImplementedError()\n    return abs(n)", "not_attempted"),
    ],
)
def test_code_below_the_stub_is_an_attempt(body, kind, keep_source, cell):
    namespace = cell(f"def answer(n, device, *rest, **more):\n    {body}\n", keep_source)
    assert only_mistake(namespace).kind == kind


def test_the_source_reveals_code_below_the_stub_that_uses_no_name(cell):
    mistake = only_mistake(cell("def answer(n, _):\n    raise NotImplementedError()\n    return n"))
    assert mistake.kind == "leftover_stub"
    assert mistake.yours == "In answer, line 2: raise NotImplementedError()"


@pytest.mark.parametrize("error", [KeyError("shape"), RuntimeError("bug"), AssertionError("bug")])
def test_any_exception_in_a_judge_is_unreadable(error):
    def judge(case, seen):
        raise error

    mistake = only_mistake({"answer": lambda n, device: n}, replace(QUESTION, judge=judge))
    assert (mistake.kind, mistake.yours) == ("unreadable", f"{type(error).__name__}: {error}")
    assert "the check's own" in mistake.message


def test_a_name_error_shows_its_line_and_is_not_explained_away(cell):
    source = "def helper(n):\n    return n + cuont\ndef answer(n, device):\n    return helper(n)\n"
    blaming = replace(QUESTION, explain_error=lambda case, error: Mistake("blame", "Yours."))
    assert only_mistake(cell(source), blaming).yours.splitlines() == [
        "NameError: name 'cuont' is not defined",
        "In helper, line 2: return n + cuont",
    ]


@pytest.mark.parametrize("keep_source", [True, False])
def test_an_exception_inside_a_library_shows_the_learners_line(keep_source, cell):
    line = "return torch.nn.Dropout(p=2)"
    mistake = only_mistake(cell(f"def answer(n, device):\n    {line}\n", keep_source))
    first, last = mistake.yours.splitlines()
    assert first.startswith("ValueError: dropout probability")
    assert last == (f"In answer, line 2: {line}" if keep_source else "In answer, line 2")
