"""One whole number beside each entry of a tensor: the cause of its NaN or Inf, or 0."""

import math

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}


def entries(tensor: Tensor) -> Tensor:
    """The numbers that a tensor stores, as a plain view. Empty if none of them can be NaN."""
    no_memory = tensor.is_meta or tensor.is_mkldnn or tensor._is_zerotensor()
    if no_memory or not (tensor.dtype in FLOATS or tensor.is_complex()):
        return torch.empty(0)
    if tensor.is_sparse:
        return entries(tensor._values())
    if tensor.layout != torch.strided or tensor.is_nested:
        return entries(tensor.values())
    if tensor.is_complex():
        return torch.view_as_real(tensor.conj() if tensor.is_conj() else tensor)
    return tensor


def is_finite(tensor: Tensor) -> bool:
    """Whether the tensor holds no NaN or Inf, whatever its layout."""
    values = entries(tensor)
    # A finite sum settles it, several times faster than isfinite.
    return math.isfinite(values.sum().item()) or bool(values.isfinite().all())


def blank(values: Tensor) -> Tensor:
    """Returns labels for `values` that name no cause."""
    return torch.zeros(values.shape, dtype=torch.int32, device=values.device)


def distinct(labels: Tensor) -> list[int]:
    """Returns each label that occurs, in order, without 0."""
    return [label for label in labels.flatten().bincount().nonzero().flatten().tolist() if label]


class Labels:
    """Stores labels per block of memory, so that views, writes and saved tensors all agree."""

    def __init__(self) -> None:
        self._blocks = WeakIdKeyDictionary()

    def read(self, values: Tensor) -> Tensor:
        """Returns the label of each entry of `values`."""
        if values.untyped_storage() not in self._blocks:
            return blank(values)
        # An entry may have been overwritten with a good number since it was labelled.
        return self._beside(values) * ~values.isfinite()

    def write(self, values: Tensor, labels: Tensor) -> None:
        """Stores a label for each entry of `values`."""
        self._beside(values).copy_(labels)

    def _beside(self, values: Tensor) -> Tensor:
        memory = values.untyped_storage()
        size = memory.nbytes() // values.element_size()
        if memory not in self._blocks or len(self._blocks[memory]) < size:
            with torch.inference_mode(False):
                self._blocks[memory] = torch.zeros(size, dtype=torch.int32, device=values.device)
        block = self._blocks[memory]
        return block.as_strided(values.shape, values.stride(), values.storage_offset())
