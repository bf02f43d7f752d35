"""Keeps an answer's work on the CPU, so that it does the same with and without a GPU.

After `device = "cuda" if torch.cuda.is_available() else "cpu"`, one answer is two programs. Only
one of them can be scored on every machine, and that is the one in which `device` is the CPU.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from teachsafe.checks.simulated_gpu import CPU, GPU, is_device


class CpuOnly(TorchFunctionMode):
    """Inside `with`, a call that names a GPU gets the CPU instead.

    The device of a simulated GPU's tensors is left alone, so the two modes can be nested.
    """

    def __init__(self) -> None:
        super().__init__()
        self.named_gpu = False
        self.hard_coded = False  # It was named without asking whether there is one.
        self.absent = False  # This machine does not have it.
        self._gpu_may_hold_tensors = torch.cuda.is_initialized() or torch.backends.mps.is_built()

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name == "cuda":
            self._note("cuda", by_method=True)
            return args[0]
        if name == "to":
            args = tuple(self._device(arg) if is_device(arg) else arg for arg in args)
        if kwargs and kwargs.get("device") is not None:
            kwargs = {**kwargs, "device": self._device(kwargs["device"])}
        if self._gpu_may_hold_tensors:
            with torch._C.DisableTorchFunction():  # Where a tensor really is, whatever its label.
                args = tuple(self._tensor(arg) if isinstance(arg, Tensor) else arg for arg in args)
        return func(*args, **(kwargs or {}))

    def _device(self, device: Any) -> Any:
        kind = "cuda" if isinstance(device, int) else str(device).partition(":")[0]
        if device is GPU or kind == "cpu":
            return device
        self._note(kind)
        return CPU

    def _tensor(self, tensor: Tensor) -> Tensor:
        """A constant that an earlier cell put on the GPU comes back too."""
        if tensor.is_cpu:
            return tensor
        self.named_gpu = True
        return tensor.cpu()

    def _note(self, kind: str, by_method: bool = False) -> None:
        code = _callers_frame().f_code
        spelled_out = any(
            isinstance(each, str) and each.partition(":")[0] == kind for each in code.co_consts
        )
        self.named_gpu = True
        self.hard_coded |= (by_method or spelled_out) and "is_available" not in code.co_names
        backend = {"cuda": torch.cuda, "mps": torch.backends.mps}.get(kind)
        self.absent |= backend is not None and not backend.is_available()


def _callers_frame() -> FrameType:
    """The innermost running function that is neither PyTorch's nor this module's."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_globals is globals() or frame.f_globals.get("__name__", "").startswith("torch.")
    ):
        frame = frame.f_back
    return frame
