"""Finds every tensor, array and non-finite number in an unpickled checkpoint, with its path."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from teachsafe.toolkit.scan.errors import Unreadable
from teachsafe.toolkit.scan.inert import StandIn, StorageKey
from teachsafe.toolkit.scan.values import Count, Storage, count, count_array

DENSE = {"_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3"}
# Left out of paths, so that a pickled module's tensors are named as in its state_dict.
MODULE_SLOTS = {"_modules", "_parameters", "_buffers"}

Children = Iterable[tuple[Any, Any]]  # (key, value); a key of None adds nothing to the path.


@dataclass(frozen=True)
class Found:
    """A tensor, array or number in a checkpoint, with its name there."""

    path: str
    count: Count | None  # None for a tensor on the meta device, which has no values.
    plain_number: bool = False


def contents(
    root: Any,
    storage: Callable[[str], Storage],
    inside: Callable[[bytes], Iterable[Found]],
    name: str = "",
) -> Iterator[Found]:
    """Yields every tensor, array and non-finite number under `root`, in the file's order.

    A container that is reached twice is entered once.
    `storage` finds a tensor's numbers by their key, and `inside` looks into a string of bytes.
    """

    @cache  # Tied weights are read once.
    def read(key: StorageKey, dtype: str | None, offset: int, shape: Any, strides: Any) -> Count:
        if dtype is None:
            raise Unreadable("it holds a storage of unstated type; save tensors, not storages")
        return count(storage(key.key), dtype, key.offset + offset, shape, strides)

    entered: dict[int, Any] = {}  # Holding each value stops Python from reusing its id.
    stack: list[tuple[str, Iterator]] = [(name, iter([(None, root)]))]
    while stack:
        parent, children = stack[-1]
        if (child := next(children, None)) is None:
            stack.pop()
            continue
        key, value = child
        if isinstance(value, str | int) or isinstance(value, float) and math.isfinite(value):
            continue
        path = _join(parent, key)
        if isinstance(value, float):
            yield Found(path, count_array(np.array(value)), plain_number=True)
        elif isinstance(value, StorageKey):
            yield Found(path, read(value, value.dtype, 0, (value.size,), (1,)))
        elif _is(value, "torch", *DENSE):
            where, offset, shape, strides = value.args[:4]
            dtype = value.args[6].name if value.name.endswith("v3") else where.dtype
            yield Found(path, read(where, dtype, offset, tuple(shape), tuple(strides)))
        elif _is(value, "torch", "_rebuild_meta_tensor_no_storage"):
            yield Found(path, None)
        elif id(value) not in entered:
            entered[id(value)] = value
            if found := _values_inside_pickle(path, value):
                yield found
            elif isinstance(value, bytes) or _is(value, "_codecs", "encode"):
                for each in inside(_bytes(value)):
                    yield replace(each, path=_join(path, each.path or None))
            else:
                stack.append((path, iter(_children(value))))


def _is(value: Any, package: str, *names: str) -> bool:
    return (
        isinstance(value, StandIn)
        and value.name in names
        and value.module.partition(".")[0] == package
    )


def _join(parent: str, key: Any) -> str:
    if key is None or isinstance(key, str) and key in MODULE_SLOTS:
        return parent
    return f"{parent}.{key}" if parent else str(key)


def _children(value: Any) -> Children:
    if isinstance(value, dict):
        yield from _pairs(value.items())
    elif isinstance(value, list | tuple | set | frozenset):
        yield from enumerate(value)
    elif _is(value, "torch", "_rebuild_from_type_v2"):  # A subclass, or a tensor with attributes.
        rebuild, _, args, state = value.args
        yield from [(None, rebuild(*args)), (None, state)]
    elif _is(value, "torch", "_rebuild_sparse_tensor"):
        layout, parts = value.args  # The values follow one tensor of indices, or two.
        yield None, parts[1 if layout.args == ("torch.sparse_coo",) else 2]
    elif _is(value, "torch", "_rebuild_qtensor"):  # Integers, times a scale that can be NaN.
        yield "scale", value.args[4][1]
    elif isinstance(value, StandIn):
        # A wrapper such as Parameter takes the place of what it wraps.
        wraps = len(value.args) == 1 or value.name.startswith("_rebuild")
        yield from ((None if wraps else at, each) for at, each in enumerate(value.args))
        yield from _pairs(value.pairs)
        yield from enumerate(value.entries)
        yield None, value.state


def _pairs(pairs: Iterable[tuple[Any, Any]]) -> Children:
    for at, (key, value) in enumerate(pairs):
        if isinstance(key, str | int | float | None):
            yield str(key), value
        else:  # A pickled optimizer uses the parameters as keys.
            yield from [(f"<{at}>", value), (f"<key {at}>", key)]


def _values_inside_pickle(path: str, value: Any) -> Found | None:
    """NumPy's arrays and scalars, and the one scale of a quantized tensor."""
    if _is(value, "torch", "_rebuild_qtensor") and not isinstance(value.args[4][1], StandIn):
        return Found(f"{path}.scale", count_array(np.array(value.args[4][1], float)))
    if _is(value, "numpy", "_reconstruct", "_mareconstruct"):
        shape, dtype, _, raw = value.state[1:5]
    elif _is(value, "numpy", "_frombuffer"):
        raw, dtype, shape = value.args[:3]
    elif _is(value, "numpy", "scalar"):
        (dtype, raw), shape = value.args, ()
    else:
        return None
    code = dtype.args[0]
    if not isinstance(code, str) or code.startswith("O"):
        return None  # It holds Python objects, which are walked like any others.
    if code.startswith("V"):
        raise Unreadable(f"{path} is a structured NumPy array; save its fields one by one")
    if not re.fullmatch(r"[fc]\d+", code):
        return Found(path, Count(math.prod(shape), floating=False), value.name == "scalar")
    values = np.frombuffer(_bytes(raw), np.dtype(code).newbyteorder(dtype.state[1]))
    return Found(path, count_array(values.reshape(shape)), value.name == "scalar")


def _bytes(raw: Any) -> bytes:
    """Pickle's protocol 2, which PyTorch uses, stores bytes as a call that encodes a string."""
    if isinstance(raw, StandIn):
        return _bytes(raw.args[0]) if raw.args else b""
    return raw.encode("latin1") if isinstance(raw, str) else raw
