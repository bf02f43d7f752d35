"""Means and divisions whose denominator the data decides."""

from typing import Literal

import torch
from torch import Tensor

from teachsafe.core.off_limits import refuse_if_off_limits

OnEmpty = Literal["zero", "raise"]


def safe_divide(a: Tensor | float, b: Tensor | float) -> Tensor:
    """`a / b`, but 0 with a zero gradient where `b == 0`."""
    if not isinstance(b, Tensor):
        a = torch.as_tensor(a)
        return a / b if b != 0 else torch.where(torch.zeros_like(a, dtype=torch.bool), a / 1, 0)
    usable = b != 0
    # The inner `where` keeps the division by zero out of the backward pass.
    return torch.where(usable, a / torch.where(usable, b, 1), 0)


def masked_mean(
    values: Tensor, mask: Tensor, dim: int | None = None, *, on_empty: OnEmpty = "zero"
) -> Tensor:
    """The mean of the entries that `mask` selects, and 0 where it selects none.

    `mask` is bool or 0/1 and broadcasts to `values`. Other entries may hold NaN or Inf.
    `on_empty="raise"` makes an empty selection a ValueError.
    """
    refuse_if_off_limits("masked_mean")
    wide = _widen(values, "values")
    _require_tensor(mask, "mask")
    if mask.dtype != torch.bool and ((mask != 0) & (mask != 1)).any():
        raise ValueError("mask holds values other than 0 and 1; weights need a weighted mean")
    try:
        selected = mask.bool().expand_as(values)
    except RuntimeError:
        raise ValueError(
            f"a mask of shape {tuple(mask.shape)} does not broadcast to values of shape "
            f"{tuple(values.shape)}; line the dimensions up with unsqueeze"
        ) from None
    total = torch.where(selected, wide, 0).sum(dim)
    return _mean(total, selected.sum(dim), on_empty).to(values.dtype)


def group_mean(values: Tensor, index: Tensor, size: int, *, on_empty: OnEmpty = "zero") -> Tensor:
    """Row `g` is the mean of the rows of `values` whose `index` is `g`, and 0 if there are none.

    `on_empty="raise"` makes a group without rows a ValueError.
    """
    refuse_if_off_limits("group_mean")
    wide = _widen(values, "values")
    _require_tensor(index, "index")
    if index.is_floating_point() or index.dtype == torch.bool:
        raise TypeError(f"index must hold integers, not {index.dtype}; convert it with .long()")
    if index.ndim != 1 or index.shape != values.shape[:1]:
        raise ValueError(
            f"index needs one entry per row, but has shape {tuple(index.shape)} "
            f"for values of shape {tuple(values.shape)}"
        )
    index = index.long()
    if size < 0 or ((index < 0) | (index >= size)).any():
        raise ValueError(f"every index must be at least 0 and below size, which is {size}")
    total = wide.new_zeros(size, *values.shape[1:]).index_add(0, index, wide)
    count = torch.bincount(index, minlength=size).reshape(size, *[1] * (values.ndim - 1))
    return _mean(total, count, on_empty).to(values.dtype)


def normalize(x: Tensor, dim: int = -1, eps: float = 1e-5) -> Tensor:
    """`(x - mean) / sqrt(var + eps)` along `dim`, with the population variance.

    Any constant slice gives exact zeros and finite gradients.
    """
    refuse_if_off_limits("normalize")
    wide = _widen(x, "x")
    if not eps > 0:
        raise ValueError(f"eps must be above 0, not {eps}; a constant slice would give 0/0")
    if x.numel() == 0:
        return x.clone()
    # The mean of a constant can round to another number. Its first entry cannot.
    shifted = wide - torch.atleast_1d(wide).narrow(dim, 0, 1).detach()
    centered = shifted - shifted.mean(dim, keepdim=True)
    variance = centered.square().mean(dim, keepdim=True)
    return (centered / (variance + eps).sqrt()).reshape(x.shape).to(x.dtype)


def _widen(tensor: Tensor, name: str) -> Tensor:
    """In float64 no sum or square of a narrower dtype overflows. MPS stops at float32."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"{name} must be a floating-point tensor, not {found}; convert it first")
    return tensor.float() if tensor.is_mps else tensor.double()


def _require_tensor(value: object, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}; use torch.tensor")


def _mean(total: Tensor, count: Tensor, on_empty: OnEmpty) -> Tensor:
    if on_empty not in ("zero", "raise"):
        raise ValueError(f'on_empty must be "zero" or "raise", not {on_empty!r}')
    if on_empty == "raise" and (empty := int((count == 0).sum())):
        raise ValueError(
            f"{empty} of {count.numel()} means have nothing to average; "
            'repair the data, or pass on_empty="zero" if that is expected'
        )
    return total / count.clamp(min=1)
