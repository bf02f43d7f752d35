"""The ways to break a sound script. Each function returns a copy with one fault."""

import random
from dataclasses import replace

import torch
from torch import Tensor, nn

from teachsafe.lab import data
from teachsafe.lab.clinic.scripts import STEPS, Examples, Script, log_uniform


def _generator(script: Script) -> torch.Generator:
    return torch.Generator().manual_seed(script.seed + 1)


def _with_column(examples: Examples, column: int, values: Tensor) -> Examples:
    X, y = examples
    return X.index_copy(1, torch.tensor([column]), values[:, None]), y


# The data.


def unscaled_feature(script: Script, rng: random.Random) -> Script:
    column = rng.randrange(script.training[0].shape[1])
    scale, offset = log_uniform(rng, 200, 3000), rng.uniform(0, 1)

    def unscaled(examples: Examples) -> Examples:
        return _with_column(examples, column, scale * (examples[0][:, column] + offset))

    return replace(
        script,
        training=unscaled(script.training),
        validation=unscaled(script.validation),
        new=unscaled(script.new),
    )


def leaked_feature(script: Script, rng: random.Random) -> Script:
    """One feature is filled in once the label is known, so new examples have only noise there."""
    column = rng.randrange(script.training[0].shape[1])
    generator = _generator(script)

    def leaky(examples: Examples) -> Examples:
        labels = examples[1][:, None] + 0.05 * torch.randn(len(examples[1]), 1, generator=generator)
        return _with_column(examples, column, data.standardize(labels)[:, 0])

    noise = torch.randn(len(script.new[1]), generator=generator)
    return replace(
        script,
        training=leaky(script.training),
        validation=leaky(script.validation),
        new=_with_column(script.new, column, noise),
    )


def shuffled_labels(script: Script, rng: random.Random) -> Script:
    X, y = script.training
    return replace(script, training=(X, y[torch.randperm(len(y), generator=_generator(script))]))


def too_few_examples(script: Script, rng: random.Random) -> Script:
    X, y = script.training
    count = rng.randint(35, 60)
    return replace(script, training=(X[:count], y[:count]))


def sorted_batches(script: Script, rng: random.Random) -> Script:
    return replace(script, sorts_by_label=True)


def empty_batch(script: Script, rng: random.Random) -> Script:
    return replace(script, unlabelled_step=rng.randint(5, STEPS - 15))


# The model.


def dead_units(script: Script, rng: random.Random) -> Script:
    layer, bias = rng.randrange(1, script.hidden_layers), rng.uniform(-12, -8)
    return replace(script, adjust_layers=lambda layers: nn.init.constant_(layers[layer].bias, bias))


def tiny_weights(script: Script, rng: random.Random) -> Script:
    std = log_uniform(rng, 0.002, 0.01)
    return replace(
        script,
        detail=f"Its weights were drawn with a standard deviation of only {std:.1g}.",
        adjust_layers=lambda layers: [nn.init.normal_(each.weight, std=std) for each in layers],
    )


def stacked_sigmoids(script: Script, rng: random.Random) -> Script:
    def use_default_initialization(layers: list[nn.Linear]) -> None:
        for layer in layers:
            layer.reset_parameters()

    return replace(
        script,
        detail="Its activations were sigmoids, whose slope is at most a quarter.",
        activation=nn.Sigmoid,
        adjust_layers=use_default_initialization,
    )


def softmax_before_loss(script: Script, rng: random.Random) -> Script:
    return replace(script, ends_in_softmax=True)


# The update.


def frozen_first_layer(script: Script, rng: random.Random) -> Script:
    if rng.random() < 0.5:
        return replace(
            script, optimizes_first_layer=False, detail="The optimizer was never given it."
        )
    return replace(
        script,
        adjust_layers=lambda layers: layers[0].requires_grad_(False),
        detail="It had `requires_grad=False`.",
    )


def no_zero_grad(script: Script, rng: random.Random) -> Script:
    return replace(script, calls_zero_grad=False)


def learning_rate_too_high(script: Script, rng: random.Random) -> Script:
    return replace(script, learning_rate=script.learning_rate * log_uniform(rng, 30, 50))


def learning_rate_too_low(script: Script, rng: random.Random) -> Script:
    return replace(script, learning_rate=script.learning_rate / log_uniform(rng, 100, 200))


# The code that predicts.


def dropout_when_predicting(script: Script, rng: random.Random) -> Script:
    return replace(script, predicts_in_training_mode=True)


def preprocessing_differs(script: Script, rng: random.Random) -> Script:
    features, generator = script.training[0].shape[1], _generator(script)
    std = 3 * (0.5 * torch.randn(features, generator=generator)).exp()
    mean = 4 * torch.randn(features, generator=generator)
    mistakes = {
        "It did not scale them.": lambda X: X * std + mean,
        "It scaled them twice.": lambda X: (X - mean) / std,
        "It shifted the columns by one.": lambda X: X.roll(1, dims=1),
    }
    detail = rng.choice(list(mistakes))
    return replace(script, prepare_to_predict=mistakes[detail], detail=detail)
