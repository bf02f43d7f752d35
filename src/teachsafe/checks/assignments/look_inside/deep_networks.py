"""The deep networks whose initialization a learner repairs, and the ways in which they start."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

FEATURES, CLASSES = 32, 10
WEIGHTED = (nn.Linear, nn.Conv1d, nn.Conv2d)
# Narrower or deeper, and the luck of the draw could take Kaiming initialization out of bounds.
RELU_WIDTHS = [48] * 11
# With other activations a wrong factor is nearer to 1, so it needs more layers to show.
DEEP_WIDTHS = [32] * 20


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Backwards(nn.Module):
    """Defines its layers last to first, and has an activation that is no module."""

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(FEATURES, CLASSES)
        self.layers = nn.ModuleList(nn.Linear(FEATURES, FEATURES) for _ in range(10))

    def forward(self, x: Tensor) -> Tensor:
        for layer in reversed(self.layers):
            x = layer(x).relu() / 4
        return self.head(x)


def _mlp(widths: Sequence[int], activation: Callable, bias: bool = True) -> nn.Module:
    blocks = [
        nn.Sequential(nn.Linear(fan_in, fan_out, bias=bias), activation())
        for fan_in, fan_out in pairwise([FEATURES, *widths])
    ]
    return nn.Sequential(*blocks, nn.Linear(widths[-1], CLASSES))


def _cnn(convolution: Callable, channels: int, positions: int, groups: int = 1) -> nn.Module:
    # Padding with zeros would take a share of the signal from so small an image.
    convolution = partial(convolution, kernel_size=3, padding=1, padding_mode="circular")
    layers = [convolution(3, channels), nn.ReLU()]
    for _ in range(7):
        layers += [convolution(channels, channels, groups=groups), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * positions, CLASSES))


def _residual() -> nn.Module:
    blocks = [
        Residual(nn.Linear(FEATURES, FEATURES), nn.ReLU(), nn.Linear(FEATURES, FEATURES))
        for _ in range(20)
    ]
    return nn.Sequential(*blocks, nn.Linear(FEATURES, CLASSES))


@dataclass(frozen=True)
class Design:
    description: str
    build: Callable[[], nn.Module]
    example_shape: tuple[int, ...] = (FEATURES,)


DESIGNS = {
    "relu": Design("12 Linear layers with ReLU", partial(_mlp, RELU_WIDTHS, nn.ReLU)),
    "widths": Design(
        "7 Linear layers of 32 to 256 units with ReLU(inplace=True), most without a bias",
        partial(_mlp, [256, 32, 128, 48, 96, 48], partial(nn.ReLU, inplace=True), bias=False),
    ),
    "conv2d": Design(
        "8 Conv2d layers with ReLU, then a Linear layer", partial(_cnn, nn.Conv2d, 16, 9), (3, 3, 3)
    ),
    "conv1d": Design(
        "8 Conv1d layers with ReLU, most with groups=2, then a Linear layer",
        partial(_cnn, nn.Conv1d, 48, 4, groups=2),
        (3, 4),
    ),
    "tanh": Design("21 Linear layers with Tanh", partial(_mlp, DEEP_WIDTHS, nn.Tanh)),
    "leaky": Design(
        "21 Linear layers with LeakyReLU(0.9)",
        partial(_mlp, DEEP_WIDTHS, partial(nn.LeakyReLU, 0.9)),
    ),
    "gelu": Design("9 Linear layers with GELU", partial(_mlp, RELU_WIDTHS[:8], nn.GELU)),
    "backwards": Design(
        "11 Linear layers, defined last to first, whose forward applies x.relu() / 4", Backwards
    ),
    "residual": Design("20 blocks x + Linear(ReLU(Linear(x))), then a Linear layer", _residual),
}

STARTS = {
    "default": "with PyTorch's default initialization",
    "large": "with N(0, 1) weights",
    "constant": "with every weight at 0.01",
    "zero": "with every weight at 0",
    "unset": "with NaN in every parameter",
    "frozen": "with its first two layers frozen",
    "evaluating": "in evaluation mode",
}
FROZEN_LAYERS = 2


def weighted_layers(model: nn.Module) -> dict[str, nn.Module]:
    return {name: each for name, each in model.named_modules() if isinstance(each, WEIGHTED)}


@torch.no_grad()
def build(design: str, start: str) -> nn.Module:
    """A new network, drawn with PyTorch's global generator."""
    model = DESIGNS[design].build()
    for index, layer in enumerate(weighted_layers(model).values()):
        weight = layer.get_parameter("weight")
        if start == "large":
            weight.normal_()
        elif start in ("constant", "zero"):
            weight.fill_(0.01 if start == "constant" else 0)
        elif start == "unset":
            for parameter in layer.parameters():
                parameter.fill_(math.nan)
        elif start == "frozen" and index < FROZEN_LAYERS:
            nn.init.kaiming_normal_(weight)  # As sound as pretrained layers are.
            layer.requires_grad_(False)
    return model.train(start != "evaluating")
