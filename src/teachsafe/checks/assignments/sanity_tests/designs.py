"""What shows of a pipeline: its data and its layers. They vary as far as the exercise allows."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

WIDTH = 32
# With "one far target", the other targets keep this spread and the far one gets this value. Then
# the variance of any ten targets is several times larger or smaller than that of all of them.
NEAR_SPREAD, FAR_TARGET = 0.1, 3.0


@dataclass(frozen=True)
class Design:
    """The form of a pipeline. With no classes, its targets are `offset + scale * signal`."""

    rows: int = 60
    columns: int = 24  # Far more than ten, so any ten examples are easy to tell apart.
    classes: int = 5
    scale: float = 1.0
    offset: float = 0.0
    dtype: torch.dtype = torch.float32


DESIGNS = {
    "tanh": Design(),
    "linear": Design(rows=50, columns=32),
    "ten classes": Design(rows=83, classes=10),
    "dropout": Design(),
    "batch norm": Design(rows=64),
    "frozen bias": Design(),
    "float64": Design(dtype=torch.float64),
    "tiny targets": Design(columns=32, classes=0, scale=1e-3),
    "huge targets": Design(rows=75, columns=32, classes=0, scale=1e5, dtype=torch.float64),
    "one far target": Design(columns=32, classes=0, offset=100.0),
}


def make_data(name: str, seed: int) -> tuple[Tensor, Tensor]:
    """Returns inputs and targets. Classes come sorted."""
    design, generator = DESIGNS[name], torch.Generator().manual_seed(seed)
    X = torch.randn(design.rows, design.columns, generator=generator, dtype=design.dtype)
    signal = X @ torch.randn(design.columns, generator=generator, dtype=design.dtype)
    if design.classes:
        return X[signal.argsort()], torch.arange(design.rows) * design.classes // design.rows
    signal = (signal - signal.mean()) / signal.std()
    if name == "one far target":
        signal *= NEAR_SPREAD
        signal[design.rows // 2] = FAR_TARGET
    y = design.offset + design.scale * signal
    # Whole numbers, as prices are: only the dtype says that they are not classes.
    return X, y.round() if name == "huge targets" else y


def make_model(name: str) -> nn.Sequential:
    """Returns an untrained model, with weights from PyTorch's global generator."""
    design = DESIGNS[name]
    middle: list[nn.Module] = [nn.Tanh()]
    if name == "linear":
        middle = []
    elif name == "dropout":
        middle = [nn.ReLU(), nn.Dropout(0.2)]
    elif name == "batch norm":
        middle = [nn.BatchNorm1d(WIDTH, dtype=design.dtype), nn.ReLU()]
    first = nn.Linear(design.columns, WIDTH, bias=False, dtype=design.dtype)
    last = nn.Linear(WIDTH, design.classes or 1, dtype=design.dtype)
    last.bias.requires_grad_(name != "frozen bias")
    return nn.Sequential(first, *middle, last)
