"""One call of a PyTorch operation, and how bad entries travel from its inputs to its outputs.

There is no table of operations. The call is repeated on copies, with the bad entries put back one
cause at a time, and an output entry belongs to the cause that first spoils it.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from teachsafe.core.tensors import tensors_in
from teachsafe.toolkit.nonfinite.labels import blank, entries

RENAMED = {"to_copy": "to", "safe_softmax": "softmax", "local_scalar_dense": "item"}
HARMLESS_VALUE = 1 / 64  # Small, positive and exact in every dtype, so few operations fail on it.


@dataclass(frozen=True)
class Operand:
    """An input as it was before the call, and its labels unless it was finite."""

    tensor: Tensor
    labels: Tensor | None


class Call:
    """One call of an operation: its name, its input tensors and those that it writes to."""

    def __init__(self, func: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        self.func, self.args, self.kwargs = func, args, kwargs
        name = func.overloadpacket.__name__.strip("_")
        self.op = RENAMED.get(name, name.removeprefix("native_").removesuffix("_forward"))
        self.inputs = list(tensors_in([args, list(kwargs.values())]))
        self.numbers = [each for each in (*args, *kwargs.values()) if isinstance(each, float)]
        self.written = self._written(args, kwargs)

    def new_values(self, result: Any) -> dict[int, Tensor]:
        """The entries that the call computed, by position among its outputs. Views have none."""
        known = {_memory(each) for each in self.inputs}
        known -= {_memory(each) for each in self.written}
        outputs = map(entries, tensors_in([self.written, result]))
        fresh = {id(out): (at, out) for at, out in enumerate(outputs) if _memory(out) not in known}
        return dict(fresh.values())

    def graph_outputs(self, result: Any) -> list[Tensor]:
        """The tensors that get this call's autograd node. Writing to a view gives it the base."""
        if self.written:
            return [each if each._base is None else each._base for each in self.written]
        return list(tensors_in(result))

    def inherited_labels(
        self, operands: dict[int, Operand], causes: list[int], outputs: dict[int, Tensor]
    ) -> dict[int, Tensor]:
        """Returns labels for `outputs`. A bad entry is left at 0 if the call itself made it."""
        labels = {at: blank(values) for at, values in outputs.items()}
        unexplained = {at: ~values.isfinite() for at, values in outputs.items()}
        # First with harmless numbers all round, so that a cause keeps an entry which would have
        # overflowed anyway. Then with the real ones, for damage that depends on them.
        for all_harmless in (True, False) if causes else ():
            anyway = self._bad_outputs(operands, [], all_harmless, outputs)
            for count, cause in enumerate(causes, 1):
                spoilt = self._bad_outputs(operands, causes[:count], all_harmless, outputs)
                for at, bad in unexplained.items():
                    # If the call cannot be repeated, the earliest cause is the best guess.
                    reached = bad & spoilt[at] & ~anyway[at] if spoilt and anyway else bad.clone()
                    labels[at].masked_fill_(reached, cause)
                    bad &= ~reached
                if not any(bad.any() for bad in unexplained.values()):
                    return labels
        return labels

    def _bad_outputs(
        self,
        operands: dict[int, Operand],
        kept: list[int],
        all_harmless: bool,
        outputs: dict[int, Tensor],
    ) -> dict[int, Tensor] | None:
        """Which output entries are bad when only the `kept` causes are present."""
        copies = {key: _repaired(operand, kept, all_harmless) for key, operand in operands.items()}
        args, kwargs = tree_map_only(Tensor, lambda t: copies[id(t)], (self.args, self.kwargs))
        if "generator" in kwargs:
            kwargs["generator"] = None
        gpus = list({each.device for each in self.inputs if each.is_cuda})
        try:
            with torch.random.fork_rng(gpus):
                result = self.func(*args, **kwargs)
        except RuntimeError:
            return None
        again = [entries(each) for each in tensors_in([self._written(args, kwargs), result])]
        if any(at >= len(again) or again[at].shape != out.shape for at, out in outputs.items()):
            return None
        return {at: ~again[at].isfinite() for at in outputs}

    def _written(self, args: tuple, kwargs: dict[str, Any]) -> list[Tensor]:
        if torch.Tag.inplace_view in self.func.tags:  # Such as `t_`: only the shape changes.
            return []
        written = [
            args[at] if at < len(args) else kwargs.get(argument.name)
            for at, argument in enumerate(self.func._schema.arguments)
            # Batch norm does not declare that it updates its statistics.
            if argument.is_write or argument.name in ("running_mean", "running_var")
        ]
        return list(tensors_in(written))


def _repaired(operand: Operand, kept: list[int], all_harmless: bool) -> Tensor:
    """A copy in which only the `kept` causes are left. The others become finite."""
    copy = operand.tensor.clone()
    values = entries(copy)
    if operand.labels is None:
        if all_harmless:
            values.fill_(HARMLESS_VALUE)
        return copy
    replaced = torch.ones_like(values, dtype=torch.bool) if all_harmless else operand.labels != 0
    for cause in kept:
        replaced &= operand.labels != cause
    if all_harmless:
        values.masked_fill_(replaced, HARMLESS_VALUE)
    else:  # Above 1 and all different, for what a small constant does not suit: acosh, solve.
        noise = 1 + torch.rand(
            values.shape, generator=torch.Generator().manual_seed(0), device="cpu"
        )
        values.copy_(torch.where(replaced, noise.to(values), values))
    return copy


def _memory(tensor: Tensor) -> int:
    return entries(tensor).untyped_storage().data_ptr()
