"""Runs a script, with whatever fault it has."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from teachsafe.lab.clinic.scripts import STEPS, Script
from teachsafe.lab.models import seeded

VALIDATE_EVERY = 8  # Steps.
MOMENTUM = 0.9


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. The accuracies are those of its last model."""

    model: nn.Sequential
    training_loss: list[float]
    validation_loss: list[float]
    training_accuracy: float
    validation_accuracy: float
    new_accuracy: float


@lru_cache(maxsize=4)  # Several measurements look at the same run.
def train(script: Script, validate_every: int = VALIDATE_EVERY) -> Run:
    """Trains from the start. The same script always gives the same run."""
    model = new_model(script)
    optimizer = new_optimizer(script, model)
    X_validation, y_validation = script.validation
    training_loss, validation_loss = [], []
    with seeded(script.seed):
        for step, (batch, labelled) in enumerate(batches(script), start=1):
            training_loss.append(take_step(script, model, optimizer, batch, labelled))
            if step % validate_every == 0:
                # Or how often a run validates would change the dropout of its training.
                with seeded(step):
                    outputs = _validate(script, model, X_validation)
                validation_loss.append(F.cross_entropy(outputs, y_validation).item())
        return Run(
            model,
            training_loss,
            validation_loss,
            training_accuracy=accuracy(evaluate(model, script.training[0]), script.training[1]),
            validation_accuracy=accuracy(outputs, y_validation),
            new_accuracy=accuracy(predict(script, model, script.new[0]), script.new[1]),
        )


def new_model(script: Script) -> nn.Sequential:
    """Builds the model as it is before the first step."""
    layers: list[nn.Module] = []
    inputs = script.training[0].shape[1]
    with seeded(script.seed):
        for _ in range(script.hidden_layers):
            linear = nn.Linear(inputs, script.width)
            nn.init.kaiming_normal_(linear.weight, nonlinearity="relu")
            nn.init.zeros_(linear.bias)
            layers += [linear, script.activation()]
            if script.dropout:
                layers.append(nn.Dropout(script.dropout))
            inputs = script.width
        model = nn.Sequential(*layers, nn.Linear(inputs, script.classes))
        if script.adjust_layers:
            script.adjust_layers(linear_layers(model))
    return model.append(nn.Softmax(dim=1)) if script.ends_in_softmax else model


def linear_layers(model: nn.Sequential) -> list[nn.Linear]:
    return [layer for layer in model if isinstance(layer, nn.Linear)]


def new_optimizer(script: Script, model: nn.Sequential) -> torch.optim.Optimizer:
    parameters = (model if script.optimizes_first_layer else model[1:]).parameters()
    # Fused optimizers halve the time of a step of so small a model.
    if script.optimizer == "Adam":
        return torch.optim.Adam(parameters, lr=script.learning_rate, fused=True)
    return torch.optim.SGD(parameters, lr=script.learning_rate, momentum=MOMENTUM, fused=True)


def batches(script: Script) -> list[tuple[Tensor, Tensor]]:
    """For each step, the positions of its examples and a mask of those that have a label."""
    labels = script.training[1]
    size = min(script.batch_size, len(labels))
    generator = torch.Generator().manual_seed(script.seed)
    positions: list[Tensor] = []
    while len(positions) < STEPS:
        epoch = torch.randperm(len(labels), generator=generator)[: len(labels) // size * size]
        if script.sorts_by_label:
            epoch = epoch[labels[epoch].argsort(stable=True)]
        positions += epoch.split(size)
    labelled = torch.ones(STEPS, size)
    if script.unlabelled_step is not None:
        labelled[script.unlabelled_step] = 0
    return list(zip(positions[:STEPS], labelled, strict=True))


@torch.enable_grad()  # The caller may have switched gradients off.
def take_step(
    script: Script,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    batch: Tensor,
    labelled: Tensor,
) -> float:
    """Takes one step as the script does, and returns its loss."""
    X, y = script.training
    loss = F.cross_entropy(model(X[batch]), y[batch], reduction="none") @ labelled / labelled.sum()
    if script.calls_zero_grad:
        optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


@torch.no_grad()
def evaluate(model: nn.Module, X: Tensor, training_mode: bool = False) -> Tensor:
    """Returns the model's outputs, and leaves it ready to train on."""
    outputs = model.train(training_mode)(X)
    model.train()
    return outputs


def predict(script: Script, model: nn.Module, X: Tensor) -> Tensor:
    """Returns the outputs that the script's users get."""
    prepared = script.prepare_to_predict(X) if script.prepare_to_predict else X
    return evaluate(model, prepared, script.predicts_in_training_mode)


def _validate(script: Script, model: nn.Module, X: Tensor) -> Tensor:
    return (
        predict(script, model, X) if script.validates_with_prediction_code else evaluate(model, X)
    )


def accuracy(outputs: Tensor, labels: Tensor) -> float:
    """The share of right answers. An output that is not finite is no answer."""
    right = (outputs.argmax(dim=1) == labels) & outputs.isfinite().all(dim=1)
    return right.float().mean().item()
