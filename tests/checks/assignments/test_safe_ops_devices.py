"""One answer gets one score, whatever the machine. No test here has a GPU.

A machine is what its `device` idiom gives, and what `is_available` says. The CPU stands in for
the card itself, so these tests show which calls would reach one, and not what it would answer.
"""

import pytest
import torch
from safe_ops_answers import DIVIDE, RIGHT, group, masked, namespace

from teachsafe.checks import engine
from teachsafe.checks.assignments.safe_ops import observing
from teachsafe.checks.cpu_only import CpuOnly

QUESTIONS = {question.id: question for question in engine.questions_of("safe_ops")}
IDIOM = "'cuda' if torch.cuda.is_available() else 'cpu'"
ZEROS = masked(", 0).sum", ", torch.zeros(m.shape, device=device)).sum")

# Name: (answer, the kinds of its mistakes). Each mistake costs 2 points.
ANSWERS = {
    "global device": (ZEROS, ["fixed_device"]),
    "local device": (("masked_mean", f"device = {IDIOM}{ZEROS[1]}"), ["fixed_device"]),
    "result moved": (masked(DIVIDE, f"{DIVIDE}.to(device)"), ["fixed_device"]),
    "only without rows": (
        group("w = ", "if not len(index): return values.new_zeros(size, 2, device=device)\nw = "),
        ["fixed_device"],
    ),
    "scalar on the device": (masked(", 0).sum", ", torch.tensor(0.0, device=device)).sum"), []),
    "hard-coded": (masked("wide(values)", "wide(values).cuda()"), ["hard_coded_gpu"]),
    "hard-coded and back": (
        masked("wide(values)", "wide(values).to('cuda').to(values.device)"),
        ["hard_coded_gpu"],
    ),
    "float64": (RIGHT["masked fill"], []),
}


@pytest.fixture
def sent_to_cuda(monkeypatch):
    """Pretends that CUDA is there, and lists the calls that would have been made on it."""
    sent, call = [], observing._call

    def call_with_stand_in(answer, inputs, device):
        if device == "cuda":
            sent.append(inputs)
        return call(answer, inputs, "cpu")

    def with_cuda_present(answer):
        def wrapped(*args, **kwargs):
            # Only while the answer runs: PyTorch's backward pass would look for the card.
            with monkeypatch.context() as patch:
                patch.setattr(torch.cuda, "is_available", lambda: True)
                return answer(*args, **kwargs)

        return wrapped

    monkeypatch.setattr(observing, "_call", call_with_stand_in)
    return sent, with_cuda_present


def kinds_and_points(result):
    return [mistake.kind for mistake in result.mistakes], result.points


@pytest.mark.parametrize("machine", ["cpu", "cuda", pytest.param("mps", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ANSWERS)
def test_one_score_and_one_reason_on_every_machine(name, machine, sent_to_cuda, monkeypatch):
    (question, body), kinds = ANSWERS[name]
    names = namespace(question, body)
    names["device"] = machine
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: machine == "mps")
    if machine == "cuda":
        _, with_cuda_present = sent_to_cuda
        names[question] = with_cuda_present(names[question])
    result = engine.evaluate(QUESTIONS[question], names, 0, ["cuda"] if machine == "cuda" else [])
    assert kinds_and_points(result) == (kinds, 10 - 2 * len(kinds))


def test_a_gpu_that_is_named_and_absent_costs_the_device_points(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    names = namespace(*ANSWERS["scalar on the device"][0])
    names["device"] = "cuda"
    result = engine.evaluate(QUESTIONS["masked_mean"], names, 0, [])
    assert kinds_and_points(result) == (["hard_coded_gpu"], 8)


def test_an_index_out_of_range_is_never_sent_to_cuda(sent_to_cuda):
    sent, _ = sent_to_cuda
    answer = group("new_zeros(size,", "new_zeros(len(index.unique()),")
    real, simulated = (
        engine.evaluate(QUESTIONS["group_mean"], namespace(*answer), 0, gpus)
        for gpus in (["cuda"], [])
    )
    assert kinds_and_points(real) == kinds_and_points(simulated) == (["groups_missing"], 8)
    indexes = [inputs["tensors"][1][0] for inputs in sent]
    assert indexes and all(index.max(initial=-1) < len(set(index)) for index in indexes)


def test_a_context_that_was_broken_before_the_check_asks_for_a_restart(monkeypatch):
    arguments = observing._arguments

    def refuse_cuda(inputs, device):
        if device == "cuda":
            raise RuntimeError("CUDA error: device-side assert triggered")
        return arguments(inputs, device)

    monkeypatch.setattr(observing, "_arguments", refuse_cuda)
    (mistake,) = engine.evaluate(QUESTIONS["group_mean"], namespace(*group()), 0, ["cuda"]).mistakes
    assert mistake.kind == "gpu_fault" and "Restart the runtime" in mistake.message


def test_cudas_words_for_an_integer_product_get_the_simulations_reason():
    question = QUESTIONS["group_mean"]
    case = engine.draw(question, 0, ["cuda"])[-1]
    error = "NotImplementedError: \"addmm_cuda\" not implemented for 'Long'"
    assert engine.judge(question, case, {"error": error}).kind == "integer_product"


def test_a_constant_on_the_gpu_is_brought_to_the_cpu(monkeypatch):
    class OnGpu(torch.Tensor):
        is_cpu = False

        def cpu(self):
            return torch.ones(1)

    constant, values = torch.zeros(1).as_subclass(OnGpu), torch.ones(1)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    with CpuOnly() as on_cpu:
        total = values + constant
    assert total.item() == 2 and on_cpu.named_gpu
