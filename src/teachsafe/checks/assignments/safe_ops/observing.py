"""Calls an answer on one case and writes down, as plain data, what it did."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from teachsafe.checks.devices import SIMULATED
from teachsafe.checks.model import Plain
from teachsafe.checks.simulated_gpu import DeviceMismatch, SimulatedGpu


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    """Makes the call on the device that `inputs` names, and notes its result and gradient."""
    device = inputs.get("device", "cpu")
    with torch.enable_grad():
        if device != SIMULATED:
            return _call(answer, inputs, device)
        # The simulation adds only a verdict on devices. The numbers come from an ordinary call.
        return {**_call(answer, inputs, "cpu"), "device_problem": _simulate(answer, inputs)}


def _arguments(inputs: dict[str, Any], device: str) -> list[Any]:
    """Fresh tensors, so that an answer which changes its input cannot spoil the next case."""
    arguments = [
        torch.tensor(data, dtype=getattr(torch, dtype)).to(device)
        for data, dtype in inputs["tensors"]
    ]
    arguments[0].requires_grad_(inputs["upstream"] is not None)
    return arguments + inputs["positional"]


def _call(answer: Callable, inputs: dict[str, Any], device: str) -> Plain:
    arguments = _arguments(inputs, device)
    leaf = arguments[0]
    arguments[0] = leaf.clone()  # Like a layer's output: PyTorch does not guard it from changes.
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    before = [tensor.detach().clone() for tensor in tensors]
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
        loss = (result * torch.tensor(upstream, dtype=result.dtype).to(result.device)).sum()
        loss.backward()
        seen["gradient"] = None if leaf.grad is None else _numbers(leaf.grad)
    return seen


def _simulate(answer: Callable, inputs: dict[str, Any]) -> str | None:
    """What a GPU would have refused in this call, if anything."""
    gpu = SimulatedGpu()
    helpers = [answer, *getattr(answer, "__globals__", {}).values()]
    gpu.lost_track = any(isinstance(each, torch.jit.ScriptFunction) for each in helpers)
    arguments = [
        gpu.put(each) if isinstance(each, Tensor) else each for each in _arguments(inputs, "cpu")
    ]
    try:
        with gpu:
            result = answer(*arguments, **inputs["keywords"])
    except DeviceMismatch as error:
        return str(error)
    except Exception:
        return None  # It ran without the simulation, so this error is the simulation's.
    if isinstance(result, Tensor) and not gpu.holds(result):
        return "the input is on the GPU, the result on the CPU"
    return None


def _numbers(tensor: Tensor) -> list[float]:
    return tensor.detach().cpu().double().flatten().tolist()


def _same(now: Tensor, before: Tensor) -> bool:
    if now.shape != before.shape:
        return False
    return bool(((now == before) | (now.isnan() & before.isnan())).all())
