"""Catches code that would fail on a GPU, on a machine without one.

The data stays on the CPU and is real. Each tensor only carries a label, and every torch call is
held to CUDA's rule: tensors of two devices do not mix, unless the CPU one is a 0-dim scalar.
cuda_rules.py has the calls that do not take even that, and what else CUDA refuses.
Where labels cannot follow the data, the simulation stops judging: right code must never lose.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from teachsafe.checks import cuda_rules
from teachsafe.core.tensors import tensors_in

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")

# These read only the shape or the values of their other arguments, wherever those are.
FOLLOW_FIRST = {"copy_", "expand_as", "view_as", "reshape_as", "tensor_split", "__setitem__"}
FOLLOW_FIRST |= {"is_same_size", "_has_compatible_shallow_copy_type", "new_tensor", "new"}
INDEXING = {"index_put", "index_put_", "__getitem__"}
# A 0-dim GPU tensor is only a number to these.
FACTORIES = {"zeros", "ones", "full", "empty", "arange", "eye", "linspace", "rand", "randn"}
CONVERTERS = {"tensor", "as_tensor", "asarray"}
MOVES = CONVERTERS | {"to", "cpu", "cuda", "type_as", "type"}
# These are called often, and have nothing to do with devices.
SAME_ANYWHERE = {"dtype", "shape", "ndim", "size", "dim", "numel", "__len__", "promote_types"}
# Their results keep several devices, or their work happens out of sight.
UNFOLLOWED = {"broadcast_tensors", "atleast_1d", "atleast_2d", "__set__", "__deepcopy__"}


class DeviceMismatch(RuntimeError):
    """What a real GPU would have refused."""


class SimulatedGpu(TorchFunctionMode):
    """Inside `with`, raises DeviceMismatch at the first call that CUDA would refuse."""

    def __init__(self) -> None:
        super().__init__()
        self.lost_track = False
        # Whether a call named that device, other than by passing on a GPU tensor's `device`.
        self.named_cpu = self.named_gpu = False
        self._made: dict[int, Tensor] = {}  # By address: an nn.Parameter shares its source's.

    def put(self, tensor: Tensor) -> Tensor:
        """Labels the tensor as being on the GPU."""
        return _label(tensor, GPU)

    def holds(self, tensor: Tensor) -> bool:
        """Whether the tensor is on the GPU, as far as the labels can tell."""
        return self._device(tensor) == GPU or self.lost_track

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "__get__":
            name = getattr(func.__self__, "__name__", "")  # type: ignore[attr-defined]
        if name in SAME_ANYWHERE:
            return func(*args, **kwargs)
        tensors = list(tensors_in([*args, *kwargs.values()]))
        devices = [self._device(tensor) for tensor in tensors]
        self.lost_track |= name in UNFOLLOWED
        if devices[:1] == [GPU]:
            gpu_attributes = {"device": GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}
            if name in gpu_attributes:
                return gpu_attributes[name]
            if name in ("numpy", "__array__") and not kwargs.get("force") and not self.lost_track:
                raise DeviceMismatch("a GPU tensor cannot be converted to a NumPy array")

        can_judge = len(tensors) > 1 and GPU in devices and not self.lost_track
        if can_judge and (reason := cuda_rules.refusal(name, args, kwargs, self.holds)):
            raise DeviceMismatch(reason)

        target = self._asked_for(name, args, kwargs) or self._implied(name, args, tensors)
        if name == "cuda":
            result = args[0]
        else:
            if name == "to":
                args = tuple(CPU if is_device(arg) else arg for arg in args)
            if kwargs.get("device") is not None:
                kwargs["device"] = CPU
            result = func(*args, **kwargs)
        if name in MOVES and tensors and result is tensors[0] and target != devices[0]:
            result = result.clone()  # A move makes a new tensor.
        for tensor in tensors_in(result):
            if not any(tensor is given for given in tensors):
                _label(tensor, target)
        if name in FACTORIES:
            self._made[result.data_ptr()] = result
        return result

    def _device(self, tensor: Tensor) -> torch.device:
        if hasattr(tensor, "_simulated_device"):
            return tensor._simulated_device
        if isinstance(tensor, torch.nn.Parameter) and tensor.data_ptr() in self._made:
            return self._device(self._made[tensor.data_ptr()])
        # vmap, TorchScript and nn.Parameter make tensors without a call that shows up here.
        if tensor.requires_grad or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            self.lost_track = True
            return GPU
        return GPU if self.lost_track else CPU

    def _asked_for(self, name: str, args: tuple, kwargs: dict) -> torch.device | None:
        """The device that the call names, if it names one."""
        if name in ("cpu", "cuda"):
            self.named_gpu |= name == "cuda"
            return CPU if name == "cpu" else GPU
        if name == "type" and isinstance(args[-1], type):
            return CPU  # torch.FloatTensor and its kin.
        asked: list[Any] = [kwargs.get("device")]
        if name in ("to", "type_as"):
            asked += [*args[1:], kwargs.get("other"), kwargs.get("tensor")]
        for each in asked:
            if isinstance(each, Tensor):
                return self._device(each)
            if is_device(each):
                kind = "cuda" if isinstance(each, int) else torch.device(each).type
                self.named_cpu |= kind == "cpu"
                self.named_gpu |= kind != "cpu" and each is not GPU
                return GPU if kind == "cuda" else CPU
        return None

    def _implied(self, name: str, args: tuple, tensors: list[Tensor]) -> torch.device:
        """The device of the result, by CUDA's rules."""
        if name in CONVERTERS and args and not isinstance(args[0], Tensor):
            return CPU
        on_gpu = [tensor for tensor in tensors if self._device(tensor) == GPU]
        if name in FACTORIES or not on_gpu:
            return CPU
        first = self._device(tensors[0])
        if name in FOLLOW_FIRST or (first == GPU and name in INDEXING):
            return first
        on_cpu = [tensor for tensor in tensors if self._device(tensor) == CPU and tensor.ndim > 0]
        if not on_cpu:
            return GPU
        if all(tensor.ndim == 0 and not tensor.is_floating_point() for tensor in on_gpu):
            # Probably a size or a position, as in cpu_tensor[:count].
            self.lost_track |= name != "__getitem__"
            return first
        if self.lost_track:
            return GPU
        raise DeviceMismatch(cuda_rules.two_devices(name, on_cpu[0]))


def _label(tensor: Tensor, device: torch.device) -> Tensor:
    tensor._simulated_device = device  # type: ignore[attr-defined]
    return tensor


def is_device(value: Any) -> bool:
    """Whether an argument of `to` names a device."""
    return isinstance(value, torch.device | str | int) and not isinstance(value, bool)
