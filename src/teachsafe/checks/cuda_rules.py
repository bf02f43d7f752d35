"""Calls that work on the CPU and that CUDA refuses, beyond mixing whole tensors of two devices.

Each rule was read from PyTorch's source, and its comment says where. None was run on a GPU.
A call that is in doubt is allowed.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from teachsafe.core.tensors import tensors_in

# Arithmetic and `where` take a 0-dim CPU tensor for a number. These do not: their entries in
# native_functions.yaml lack `device_check: NoCheck`, so adaption.h compares every device.
JOINS = {"cat", "concat", "concatenate", "stack", "hstack", "vstack", "dstack", "column_stack"}
CLAMPS = {"clamp", "clip", "clamp_min", "clamp_max"}
ONE_DEVICE = {"index_add", "index_copy", "index_reduce", "index_select", "gather", "take"}
ONE_DEVICE |= {"scatter_add", "scatter_reduce", "masked_select", "masked_scatter"}
ONE_DEVICE |= {"equal", "isin", "bucketize", "searchsorted"}
# In TensorIterator.cpp only an input may be such a number, never the tensor that is written to.
IN_PLACE = {"add_", "sub_", "mul_", "div_", "__iadd__", "__isub__", "__imul__", "__idiv__"}
IN_PLACE |= {"__itruediv__"}
# Their `dtypesIfCUDA` in common_methods_invocations.py has no integer type.
PRODUCTS = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "mv", "dot", "vdot", "inner"}
PRODUCTS |= {"addmm", "addmv", "addbmm", "baddbmm", "linear"}


def refusal(name: str, args: tuple, kwargs: dict, on_gpu: Callable[[Tensor], bool]) -> str | None:
    """Why CUDA would refuse this call, in which at least one tensor is on the GPU."""
    function = name.strip("_")
    if _multiplies_integer_matrices(name, args) and all(map(on_gpu, tensors_in(args))):
        return f"{function} has no version for integers on a GPU"
    if name in IN_PLACE and not on_gpu(args[0]):
        return two_devices(name, args[0])
    together = _must_share_a_device(name, args, kwargs)
    on_cpu = [tensor for tensor in together if not on_gpu(tensor)]
    if 0 < len(on_cpu) < len(together):
        return two_devices(name, on_cpu[0])
    return None


def two_devices(name: str, on_cpu: Tensor) -> str:
    """Says that a call mixed this CPU tensor with one on the GPU."""
    return (
        f"{name.strip('_')} got tensors on two devices: the GPU, and one of shape "
        f"{tuple(on_cpu.shape)} on the CPU"
    )


def _must_share_a_device(name: str, args: tuple, kwargs: dict) -> list[Tensor]:
    function = name.rstrip("_")
    if function in JOINS:
        return list(tensors_in(args[0] if args else kwargs.get("tensors")))
    if function in CLAMPS:
        given = [each for each in (*args, *kwargs.values()) if each is not None]
        # Beside a bound that is a number, PyTorch reads a 0-dim bound as a number too.
        return given if all(isinstance(each, Tensor) for each in given) else []
    if function in ONE_DEVICE:
        return list(tensors_in([*args, *(kwargs[key] for key in kwargs if key != "alpha")]))
    if name == "__setitem__" and _is_advanced(args[1]) and isinstance(args[2], Tensor):
        # A slice is filled by a copy, from anywhere. `index_put_` moves only a single number.
        return [args[0], args[2]] if args[2].numel() > 1 else []
    return []


def _is_advanced(index: Any) -> bool:
    """Whether an index picks its entries by a mask or by a tensor of positions."""
    return any(tensor.ndim > 0 for tensor in tensors_in(index))


def _multiplies_integer_matrices(name: str, args: tuple) -> bool:
    if name not in PRODUCTS and name != "einsum":
        return False
    operands = list(tensors_in(args))
    # An empty product, or one with a single number, never reaches the missing kernel.
    if not operands or not all(map(_is_integer_array, operands)):
        return False
    return name != "einsum" or _contracts(args[0], operands)


def _is_integer_array(tensor: Tensor) -> bool:
    is_integer = not (tensor.is_floating_point() or tensor.is_complex())
    return is_integer and tensor.ndim > 0 and tensor.numel() > 0


def _contracts(equation: Any, operands: list[Tensor]) -> bool:
    """Whether an einsum sums over an axis that its two operands share, which it does by `bmm`."""
    if not isinstance(equation, str) or "." in equation or len(operands) != 2:
        return False
    inputs, _, output = equation.replace(" ", "").partition("->")
    first, second = (
        {letter for letter, size in zip(letters, tensor.shape, strict=False) if size > 1}
        for letters, tensor in zip(inputs.split(","), operands, strict=True)
    )
    return bool((first & second) - set(output))
