"""The small networks that the demos train, and the lines that every training loop shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the CPU's generator for a block, and leaves the learner's random numbers untouched."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def mlp(*widths: int, relu: bool = True) -> nn.Sequential:
    """Builds linear layers from the first width to the last, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        if layers:
            layers.append(nn.ReLU() if relu else nn.Identity())
        layers.append(nn.Linear(inputs, outputs))
    return nn.Sequential(*layers)


def update(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """Takes one step of the optimizer on the gradients of this loss alone."""
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
