"""The small models that `layer_statistics` measures, and their right statistics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from teachsafe.lab.models import seeded

EXAMPLES, WIDTH = 12, 6
FAR_BIAS = 50.0  # No input outweighs it, so it decides a unit's sign for every example.
FAINT = 1e-7


class Watched(nn.Sequential):
    """Reports the end of each forward pass. A deep copy reports to the same function."""

    on_pass: Callable[[nn.Module], None] | None = None

    def forward(self, x: Tensor) -> Tensor:
        output = super().forward(x)
        if self.on_pass:
            self.on_pass(self)
        return output


class Gate(nn.Module):
    """A layer of the user's own, which is not one of `torch.nn`."""

    def forward(self, x: Tensor) -> Tensor:
        return x * x.sigmoid()


class Block(nn.Module):
    """Defines its layers in another order than they run, and never calls `spare`."""

    def __init__(self, activation_calls: int) -> None:
        super().__init__()
        self.gate = Gate()
        self.spare = nn.Linear(WIDTH, WIDTH)
        self.linears = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(activation_calls))

    def forward(self, x: Tensor) -> Tensor:
        for linear in self.linears:
            x = x + self.gate(linear(x))
        return x


@torch.no_grad()
def _lopsided(layer: nn.Module) -> nn.Module:
    """Makes two units always negative and one a positive constant, and centres the others."""
    layer.get_parameter("weight")[2] = 0
    bias = layer.get_parameter("bias").zero_()
    bias[:3] = torch.tensor([-FAR_BIAS, -FAR_BIAS, FAR_BIAS / 4])
    return layer


def _linear(bias: bool = True) -> nn.Linear:
    return nn.Linear(WIDTH, WIDTH, bias=bias)


def _mlp(inplace: bool = False) -> list[nn.Module]:
    return [_lopsided(_linear()), nn.ReLU(inplace), _linear()]


def _normalized(training: bool) -> list[nn.Module]:
    return [_linear(), nn.BatchNorm1d(WIDTH).train(training), nn.Tanh()]


@dataclass(frozen=True)
class Design:
    description: str
    layers: Callable[[], list[nn.Module]]
    example_shape: tuple[int, ...] = (WIDTH,)
    input_scale: float = 1.0


DESIGNS = {
    "mlp": Design("Sequential(Linear, ReLU, Linear)", _mlp),
    "in place": Design("Sequential(Linear, ReLU(inplace=True), Linear)", lambda: _mlp(True)),
    "nested": Design(
        "a Linear layer, then a block whose forward calls linears.0 and a custom gate, not spare",
        lambda: [_linear(), Block(activation_calls=1)],
    ),
    "repeated": Design(
        "a block whose forward calls linears.0, gate, linears.1 and the same gate again",
        lambda: [Block(activation_calls=2)],
    ),
    "images": Design(
        "Sequential(Conv2d, ReLU, MaxPool2d, Flatten)",
        lambda: [_lopsided(nn.Conv2d(2, 5, 2)), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()],
        example_shape=(2, 5, 5),
    ),
    "tuple": Design(
        "Sequential(Linear, GRU(batch_first=True)), in which the GRU returns a tuple",
        lambda: [_linear(), nn.GRU(WIDTH, 4, batch_first=True)],
        example_shape=(3, WIDTH),
    ),
    "faint": Design(
        f"Sequential(Linear, Tanh) without a bias, on inputs of about {FAINT}",
        lambda: [_linear(bias=False), nn.Tanh()],
        input_scale=FAINT,
    ),
    "batch norm": Design(
        "a model in training mode with two BatchNorm layers, the second in evaluation mode",
        lambda: [*_normalized(training=True), *_normalized(training=False)],
    ),
}


def build(design: str, seed: int) -> tuple[Watched, Tensor]:
    """The model and a batch for it."""
    chosen = DESIGNS[design]
    with seeded(seed):
        inputs = chosen.input_scale * torch.randn(EXAMPLES, *chosen.example_shape)
        return Watched(*chosen.layers()), inputs


@torch.no_grad()
def outputs_of_layers(design: str, seed: int) -> list[tuple[str, np.ndarray]]:
    """The name and the output of each call of a layer, as an array of examples by units."""
    model, inputs = build(design, seed)
    names = {module: name for name, module in model.named_modules()}
    calls = []

    def record(module: nn.Module, args: tuple, output: Tensor | tuple) -> None:
        values = output[0] if isinstance(output, tuple) else output
        calls.append((names[module], values.flatten(1).double().numpy()))

    for module in names:
        if not list(module.children()):
            module.register_forward_hook(record)
    model(inputs)
    return calls
