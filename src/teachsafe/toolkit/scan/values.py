"""Counts NaN and Inf in a tensor that stays on disk."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from teachsafe.toolkit.scan.errors import CUT_SHORT, Unreadable

CHUNK_BYTES = 2**20

# Bytes per entry, by PyTorch's name for the type.
WIDTHS = {
    name: width
    for width, names in {
        1: "bool int8 uint8 qint8 quint8 quint4x2 quint2x4 bits8 bits1x8 bits2x4 bits4x2 "
        "float4_e2m1fn_x2 float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz float8_e8m0fnu",
        2: "int16 uint16 bits16 float16 bfloat16",
        4: "int32 uint32 qint32 float32 complex32",
        8: "int64 uint64 float64 complex64",
        16: "complex128",
    }.items()
    for name in names.split()
}
# NumPy has no bfloat16 or float8, so we look at bits. Without its sign, a number is Inf if it
# equals this pattern, and NaN if it is greater.
INF_BITS = {
    "float64": 0x7FF0_0000_0000_0000,
    "float32": 0x7F80_0000,
    "bfloat16": 0x7F80,
    "float16": 0x7C00,
    "float8_e5m2": 0x7C,
}
# These have no Inf, and only the listed bytes are NaN.
NAN_BYTES = {
    "float8_e4m3fn": [0x7F, 0xFF],
    "float8_e4m3fnuz": [0x80],
    "float8_e5m2fnuz": [0x80],
    "float8_e8m0fnu": [0xFF],
}
COMPLEX_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
FLOATING = {*INF_BITS, *NAN_BYTES, *COMPLEX_PARTS}


@dataclass(frozen=True)
class Count:
    """Entries of one tensor. A complex entry with a NaN part and an Inf part counts as NaN."""

    size: int
    nan: int = 0
    inf: int = 0
    floating: bool = True


@dataclass(frozen=True)
class Storage:
    """A stretch of a file. `read(start, length)` counts from the start of the stretch."""

    read: Callable[[int, int], bytes]
    length: int
    byte_order: str = "<"


def width_of(dtype: str) -> int:
    """Returns the bytes per entry of this type, or raises Unreadable."""
    if dtype not in WIDTHS:
        raise Unreadable(f"it holds the unknown type {dtype}; check it with the tool that wrote it")
    return WIDTHS[dtype]


def count(
    storage: Storage, dtype: str, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Count:
    """Counts NaN and Inf in a tensor's own entries, not in the storage that a slice comes with."""
    width, size = width_of(dtype), math.prod(shape)
    if not all(isinstance(each, int) and each >= 0 for each in (offset, *shape, *strides)):
        raise Unreadable(CUT_SHORT)
    if size == 0 or dtype not in FLOATING:
        return Count(size, floating=False)
    # An expanded dimension repeats the same entries, so read them once and multiply.
    dims = [(n, stride) for n, stride in zip(shape, strides, strict=True) if n > 1 and stride]
    repeats = size // math.prod(n for n, _ in dims)
    if (offset + _span(dims)) * width > storage.length:
        raise Unreadable(CUT_SHORT)
    nan = inf = 0
    pieces = [(offset, dims)]
    while pieces:
        start, dims = pieces.pop()
        if _span(dims) * width > CHUNK_BYTES:
            n, stride = widest = max(dims, key=lambda dim: (dim[0] - 1) * dim[1])
            others = list(dims)
            others.remove(widest)
            pieces.append((start + n // 2 * stride, [(n - n // 2, stride), *others]))
            pieces.append((start, [(n // 2, stride), *others]))
            continue
        raw = storage.read(start * width, _span(dims) * width)
        is_nan, is_inf = _flags(raw, dtype, storage.byte_order)
        nan += _count_selected(is_nan, dims)
        inf += _count_selected(is_inf, dims)
    return Count(size, nan * repeats, inf * repeats)


def count_array(values: np.ndarray) -> Count:
    """Counts NaN and Inf in an array that is already in memory."""
    nan = np.isnan(values)
    return Count(values.size, int(nan.sum()), int((np.isinf(values) & ~nan).sum()))


def _span(dims: list[tuple[int, int]]) -> int:
    """The number of stored entries from a view's first to its last."""
    return 1 + sum((n - 1) * stride for n, stride in dims)


def _flags(raw: bytes, dtype: str, byte_order: str) -> tuple[np.ndarray, np.ndarray]:
    """For each entry, whether it is NaN and whether it is Inf."""
    if dtype in COMPLEX_PARTS:
        nan, inf = _flags(raw, COMPLEX_PARTS[dtype], byte_order)
        nan = nan[::2] | nan[1::2]
        return nan, (inf[::2] | inf[1::2]) & ~nan
    bits = np.frombuffer(raw, f"{byte_order}u{WIDTHS[dtype]}")
    if dtype in NAN_BYTES:
        return np.isin(bits, NAN_BYTES[dtype], kind="sort"), np.zeros(len(bits), bool)
    unsigned = bits & (np.iinfo(bits.dtype).max >> 1)
    return unsigned > INF_BITS[dtype], unsigned == INF_BITS[dtype]


def _count_selected(flags: np.ndarray, dims: list[tuple[int, int]]) -> int:
    if not flags.any():
        return 0
    shape, strides = [n for n, _ in dims], [stride for _, stride in dims]
    return int(np.count_nonzero(np.ndarray(shape, bool, flags, strides=strides)))
