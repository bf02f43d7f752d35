"""Seeds the global random generators for a while, so that a regrade repeats."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from teachsafe.core.randomness import generators_kept


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds Python's, NumPy's and PyTorch's generators, and puts them back after the block."""
    with generators_kept():
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        yield
