"""What can be ordered for a patient, and at what price. Each result is plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from teachsafe.lab import data
from teachsafe.lab.clinic import training
from teachsafe.lab.clinic.scripts import STEPS, Script
from teachsafe.lab.models import seeded

BUDGET = 20  # For one patient. It pays for a little over half of the measurements.
PROBE_EXAMPLES = 200
SHOWN = 3  # Batches whose labels are listed, and examples whose outputs are.
REPEATS = 5

Result = dict[str, Any]


@dataclass(frozen=True)
class Measurement:
    """One thing to order. The prices rank what each would cost on a large model."""

    title: str
    price: int
    method: str
    take: Callable[[Script], Result]


def _curves(script: Script) -> Result:
    run = training.train(script)
    return {
        "classes": script.classes,
        "training_loss": run.training_loss,
        "validation_loss": run.validation_loss,
        "training_accuracy": run.training_accuracy,
        "validation_accuracy": run.validation_accuracy,
        "new_accuracy": run.new_accuracy,
    }


def _inputs(script: Script) -> Result:
    X = script.training[0]
    return {"examples": len(X), "mean": X.mean(dim=0).tolist(), "std": X.std(dim=0).tolist()}


def _batches(script: Script) -> Result:
    batches = training.batches(script)
    return {
        "labelled": [int(labelled.sum()) for _, labelled in batches],
        "first_labels": [script.training[1][batch].tolist() for batch, _ in batches[:SHOWN]],
    }


def _outputs(script: Script) -> Result:
    outputs = training.evaluate(training.new_model(script), script.training[0][:SHOWN])
    return {"outputs": outputs.tolist()}


def _predict_twice(script: Script) -> Result:
    X, model = script.validation[0][:PROBE_EXAMPLES], training.train(script).model
    with seeded(script.seed):
        first, second = (training.predict(script, model, X) for _ in range(2))
    return {"largest_difference": (first - second).abs().max().item()}


def _repeat_batch(script: Script) -> Result:
    model = training.new_model(script)
    optimizer = training.new_optimizer(replace(script, learning_rate=0.0), model)
    batch, labelled = training.batches(script)[0]
    parameters = optimizer.param_groups[0]["params"]
    norms = []
    for _ in range(REPEATS):
        with seeded(script.seed):  # The same dropout each time.
            training.take_step(script, model, optimizer, batch, labelled)
        gradients = [each.grad.flatten() for each in parameters if each.grad is not None]
        norms.append(torch.cat(gradients).norm().item())
    return {"gradient_norm": norms}


@torch.no_grad()
def _layers(script: Script) -> Result:
    signal = script.training[0][:PROBE_EXAMPLES]
    dead_share, spread = [], []
    for layer in training.new_model(script).eval():
        signal = layer(signal)
        if isinstance(layer, script.activation):
            dead_share.append((signal == 0).all(dim=0).float().mean().item())
            spread.append(signal.std(dim=0).mean().item())
    return {"dead_share": dead_share, "spread": spread}


@torch.no_grad()
def _movement(script: Script) -> Result:
    before = training.linear_layers(training.new_model(script))
    after = training.linear_layers(training.train(script).model)
    return {
        "moved": [
            ((new.weight - old.weight).norm() / old.weight.norm()).item()
            for old, new in zip(before, after, strict=True)
        ]
    }


def _parity(script: Script) -> Result:
    run = training.train(script)
    X, y = script.training
    with seeded(script.seed):
        predicted = training.predict(script, run.model, X)
    return {
        "training_code": run.training_accuracy,
        "prediction_code": training.accuracy(predicted, y),
    }


def _baseline(script: Script) -> Result:
    X, y = script.training
    X_validation, y_validation = script.validation

    def scaled_with_bias(features: Tensor) -> Tensor:
        return F.pad(data.standardize(features, like=X), (0, 1), value=1.0)

    # Ridge regression onto the one-hot labels, which needs no learning rate.
    A, targets = scaled_with_bias(X), F.one_hot(y, script.classes).float()
    weights = torch.linalg.solve(A.T @ A + 10 * torch.eye(A.shape[1]), A.T @ targets)
    return {
        "linear": training.accuracy(scaled_with_bias(X_validation) @ weights, y_validation),
        "majority": y_validation.bincount().max().item() / len(y_validation),
    }


def _single_features(script: Script) -> Result:
    """Lets each feature choose the class whose mean is nearest."""
    X, y = script.training
    X_validation, y_validation = script.validation
    members = F.one_hot(y, script.classes).float()
    class_means = members.T @ X / members.sum(dim=0).clamp(min=1)[:, None]
    chosen = (X_validation[:, None] - class_means).abs().argmin(dim=1)
    return {"accuracy": (chosen == y_validation[:, None]).float().mean(dim=0).tolist()}


def _rerun(script: Script, factor: float) -> Result:
    changed = replace(script, learning_rate=script.learning_rate * factor)
    run = training.train(changed, validate_every=STEPS)
    return {"training_loss": run.training_loss, "validation_accuracy": run.validation_accuracy}


MEASUREMENTS = {
    "curves": Measurement("The curves", 0, "The run's losses and accuracies.", _curves),
    "inputs": Measurement(
        "Input statistics",
        1,
        "Count the training examples, and see how widely each feature varies.",
        _inputs,
    ),
    "batches": Measurement(
        "Batch contents",
        1,
        "Count the labelled examples in every batch, and print the first labels.",
        _batches,
    ),
    "outputs": Measurement(
        "Raw outputs", 1, "Print what the untrained model hands to the loss.", _outputs
    ),
    "predict_twice": Measurement(
        "Predict twice", 1, "Ask the prediction code twice about the same examples.", _predict_twice
    ),
    "repeat_batch": Measurement(
        "Repeat one batch",
        2,
        "Take five steps on one batch with a learning rate of 0, and log the gradient's norm.",
        _repeat_batch,
    ),
    "layers": Measurement(
        "Layer statistics", 2, "Record each hidden layer's output before training.", _layers
    ),
    "movement": Measurement(
        "Weight movement", 2, "Compare each layer's last weights with its first.", _movement
    ),
    "parity": Measurement(
        "Parity test",
        3,
        "Score the training examples through the training code and through the prediction code.",
        _parity,
    ),
    "baseline": Measurement(
        "Linear baseline", 4, "Fit a linear model to the same training data.", _baseline
    ),
    "single_features": Measurement(
        "One feature at a time", 4, "Predict the label from each feature alone.", _single_features
    ),
    "lower_learning_rate": Measurement(
        "Lower learning rate",
        7,
        "Train again with a tenth of the learning rate.",
        lambda script: _rerun(script, 0.1),
    ),
    "higher_learning_rate": Measurement(
        "Higher learning rate",
        7,
        "Train again with ten times the learning rate.",
        lambda script: _rerun(script, 10),
    ),
}
