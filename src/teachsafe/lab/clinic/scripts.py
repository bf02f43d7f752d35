"""A sound training script, drawn at random, and all the settings that a fault can change."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from teachsafe.lab import data

STEPS = 80
EXAMPLES = 1797  # As many as there are digits.
HELD_OUT = 300  # Examples for validation, and as many again that arrive after training.
LEAST_PIXEL_STD = 2.0  # Pixels near the border are nearly constant, and are left out.
LEARNING_RATES = {"SGD": (0.025, 0.05), "Adam": (0.006, 0.012)}

Examples = tuple[Tensor, Tensor]  # Features and labels.


@dataclass(frozen=True, eq=False)
class Script:
    """Everything that decides a run. The defaults are those of a script with no fault."""

    seed: int
    training: Examples
    validation: Examples
    new: Examples  # What the model meets in use.
    classes: int
    width: int
    hidden_layers: int
    dropout: float
    optimizer: str
    learning_rate: float
    batch_size: int

    activation: type[nn.Module] = nn.ReLU
    adjust_layers: Callable[[list[nn.Linear]], object] | None = None  # After initialization.
    ends_in_softmax: bool = False
    optimizes_first_layer: bool = True
    calls_zero_grad: bool = True
    sorts_by_label: bool = False
    unlabelled_step: int | None = None
    # The code that predicts for users. Validation may go through it too.
    predicts_in_training_mode: bool = False
    prepare_to_predict: Callable[[Tensor], Tensor] | None = None
    validates_with_prediction_code: bool = False
    detail: str = ""  # For the debrief: which form of its fault this script has.


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    """Draws a number so that each order of magnitude between the bounds is as likely."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sound_script(rng: random.Random) -> Script:
    """Draws a task, a small network and an optimizer that suits it."""
    seed = rng.randrange(2**31)
    generator = torch.Generator().manual_seed(seed)
    X, y = rng.choice([_digits, _clusters, _regions])(rng, generator)
    X = data.standardize(X)
    optimizer = rng.choice(list(LEARNING_RATES))
    return Script(
        seed=seed,
        training=(X[2 * HELD_OUT :], y[2 * HELD_OUT :]),
        validation=(X[:HELD_OUT], y[:HELD_OUT]),
        new=(X[HELD_OUT : 2 * HELD_OUT], y[HELD_OUT : 2 * HELD_OUT]),
        classes=int(y.max()) + 1,
        width=rng.choice([32, 48, 64]),
        hidden_layers=rng.choice([2, 2, 3]),
        dropout=rng.choice([0.0, 0.0, 0.1]),
        optimizer=optimizer,
        learning_rate=log_uniform(rng, *LEARNING_RATES[optimizer]),
        batch_size=rng.choice([32, 48, 64]),
    )


@cache
def _varied_pixels() -> Examples:
    pixels, digit = data.dataset("digits")
    return pixels[:, pixels.std(dim=0) > LEAST_PIXEL_STD], digit


def _digits(rng: random.Random, generator: torch.Generator) -> Examples:
    pixels, digit = _varied_pixels()
    order = torch.randperm(EXAMPLES, generator=generator)
    return pixels[order], digit[order]


def _clusters(rng: random.Random, generator: torch.Generator) -> Examples:
    """Each class is two overlapping clouds of points."""
    classes, features = rng.randint(4, 6), rng.randint(12, 24)
    centres = 3.6 * F.normalize(torch.randn(2 * classes, features, generator=generator))
    cloud = torch.randint(2 * classes, (EXAMPLES,), generator=generator)
    return centres[cloud] + torch.randn(EXAMPLES, features, generator=generator), cloud % classes


def _regions(rng: random.Random, generator: torch.Generator) -> Examples:
    """Each class is one direction in space, and the borders between them are blurred."""
    classes, features = rng.randint(4, 6), rng.randint(12, 24)
    X = torch.randn(EXAMPLES, features, generator=generator)
    directions = F.normalize(torch.randn(features, classes, generator=generator), dim=0)
    blur = 0.15 * torch.randn(EXAMPLES, classes, generator=generator)
    return X, (X @ directions + blur).argmax(dim=1)
