"""Calls an answer on one case and writes down, as plain data, what it did."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from teachsafe.checks.cpu_only import CpuOnly
from teachsafe.checks.devices import SIMULATED
from teachsafe.checks.model import Plain
from teachsafe.checks.simulated_gpu import DeviceMismatch, SimulatedGpu

HARD_CODED = {"device_problem": "a GPU is asked for, with input on the CPU", "cause": "hard_coded"}


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    """Makes the call on the device that `inputs` names, and notes its result and gradient.

    A simulated GPU gives only a verdict on devices. Its numbers would be the CPU's once more.
    """
    with torch.enable_grad():
        if "device" not in inputs:
            return _call(answer, inputs, "cpu")
        problem = _device_problem(answer, inputs)
        if problem or inputs["device"] == SIMULATED:
            return problem
        return _call(answer, inputs, inputs["device"])


def _arguments(inputs: dict[str, Any], device: str) -> list[Any]:
    """Fresh tensors, so that an answer which changes its input cannot spoil the next case."""
    arguments = [
        torch.tensor(data, dtype=getattr(torch, dtype), device=device)
        for data, dtype in inputs["tensors"]
    ]
    arguments[0].requires_grad_(inputs["upstream"] is not None)
    return arguments + inputs["positional"]


def _like_activations(arguments: list[Any]) -> list[Any]:
    """Makes the first a layer's output, which PyTorch does not guard from changes as a leaf."""
    return [arguments[0].clone(), *arguments[1:]]


def _call(answer: Callable, inputs: dict[str, Any], device: str) -> Plain:
    leaf, *others = _arguments(inputs, device)
    arguments = _like_activations([leaf, *others])
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    before = [tensor.detach().clone() for tensor in tensors]
    with CpuOnly() if device == "cpu" else nullcontext():
        result = answer(*arguments, **inputs["keywords"])
    if not isinstance(result, Tensor):
        return {"type": type(result).__name__}
    seen: Plain = {
        "shape": list(result.shape),
        "dtype": str(result.dtype).removeprefix("torch."),
        "values": _numbers(result),
        "modified": not all(map(_same, tensors, before)),
        "gradient": None,
    }
    if result.device != leaf.device:
        seen["device_problem"] = f"the input is on {leaf.device}, the result on {result.device}"
    upstream = inputs["upstream"]
    if upstream is not None and result.requires_grad and result.shape == upstream.shape:
        # A plain sum would not do: the gradient of a normalized slice's sum is always 0.
        loss = (result * torch.tensor(upstream, dtype=result.dtype, device=result.device)).sum()
        loss.backward()
        seen["gradient"] = None if leaf.grad is None else _numbers(leaf.grad)
    return seen


def _device_problem(answer: Callable, inputs: dict[str, Any]) -> Plain:
    """What is wrong with the answer's choice of devices, or {}. It needs no real GPU."""
    problem = {}
    if inputs["device"] == SIMULATED:
        gpu = SimulatedGpu()
        problem = _simulate(answer, inputs, gpu, nullcontext())
        if not gpu.named_gpu:
            return problem
    # Only a call with CPU input shows whether the answer names a GPU because the input is there.
    arguments = _like_activations(_arguments(inputs, "cpu"))
    with CpuOnly() as on_cpu:
        answer(*arguments, **inputs["keywords"])
    if not on_cpu.named_gpu:
        return problem
    if on_cpu.hard_coded:
        return HARD_CODED
    # Input on that very GPU would hide the fault. Without a GPU, `device` would be the CPU.
    if problem := _simulate(answer, inputs, SimulatedGpu(), CpuOnly()):
        return {**problem, "cause": "fixed"}
    return HARD_CODED if on_cpu.absent else {}


def _simulate(
    answer: Callable, inputs: dict[str, Any], gpu: SimulatedGpu, inner: AbstractContextManager
) -> Plain:
    """What a GPU would have refused in this call, or {}. `inner` sees each torch call first."""
    helpers = [answer, *getattr(answer, "__globals__", {}).values()]
    gpu.lost_track = any(isinstance(each, torch.jit.ScriptFunction) for each in helpers)
    arguments = _like_activations(_arguments(inputs, "cpu"))
    arguments = [gpu.put(each) if isinstance(each, Tensor) else each for each in arguments]
    try:
        with gpu, inner:
            result = answer(*arguments, **inputs["keywords"])
    except DeviceMismatch as error:
        problem = str(error)
    except Exception:
        return {}  # The call on the CPU is charged with this, or else it is the simulation's.
    else:
        if not isinstance(result, Tensor) or gpu.holds(result):
            return {}
        problem = "the input is on the GPU, the result on the CPU"
    return {"device_problem": problem, "cause": "fixed" if gpu.named_cpu else ""}


def _numbers(tensor: Tensor) -> list[float]:
    return tensor.detach().cpu().double().flatten().tolist()


def _same(now: Tensor, before: Tensor) -> bool:
    if now.shape != before.shape:
        return False
    return now.equal(before) or bool(((now == before) | (now.isnan() & before.isnan())).all())
