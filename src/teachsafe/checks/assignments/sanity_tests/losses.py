"""A pipeline's forward pass and loss, with the habits that live there."""

import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.sanity_tests.batches import selected
from teachsafe.checks.assignments.sanity_tests.designs import DESIGNS
from teachsafe.checks.assignments.sanity_tests.recipes import Recipe


def batch_loss(
    recipe: Recipe, model: nn.Sequential, X: Tensor, y: Tensor, mask: Tensor | None
) -> Tensor:
    """The mean loss of the selected rows, and 0 if there are none, unless the habit spoils it."""
    habit, keep = recipe.habit, selected(X, mask)
    count = keep.sum()
    divisor = max(int(count), 1)
    # BatchNorm cannot take statistics from a single row, so it uses its running ones then.
    training = habit == "always in training mode" or divisor > 1
    if model.training != training:
        model.train(training)
    if habit == "previews all rows":
        model(X)
    if habit == "multiplies by the mask":
        return (_loss_per_row(recipe, model, X, y) * keep).sum() / divisor
    if habit == "selects afterwards":
        return _loss_per_row(recipe, model, X, y)[keep].sum() / divisor
    if habit == "mends the loss":
        errors = _loss_per_row(recipe, model, torch.where(keep[:, None], X, 0), y)
        return ((errors * keep).sum() / count).nan_to_num()
    if mask is not None:
        X, y = X[keep], y[keep]
    total = _loss_per_row(recipe, model, X, y).sum()
    if habit == "divides by the count":
        return total / count
    if habit == "adds a fee per row":
        return total / divisor + 0.01 / count
    return total / divisor


def _loss_per_row(recipe: Recipe, model: nn.Sequential, X: Tensor, y: Tensor) -> Tensor:
    habit, classes = recipe.habit, DESIGNS[recipe.design].classes
    out = forward(recipe, model, X)
    if not classes:
        return (out - y).square().mean(1) if habit == "broadcasts" else (out[:, 0] - y).square()
    if habit == "shuffles targets":
        y = y[torch.randperm(len(y))]
    if habit == "shifts targets":
        y = (y + 1) % classes
    if habit == "softmax first":
        out = out.softmax(1)
    return nn.functional.cross_entropy(out, y.long(), reduction="none")


def forward(recipe: Recipe, model: nn.Sequential, X: Tensor) -> Tensor:
    """A score for each class, or one column of numbers on the scale of the targets."""
    design = DESIGNS[recipe.design]
    out = _through_layers(recipe.habit, model, X)
    return out if design.classes else design.offset + design.scale * out


def _through_layers(habit: str, model: nn.Sequential, X: Tensor) -> Tensor:
    if habit == "zeroes inputs":
        X = X * 0
    if habit in ("divides by the range", "guards the range") and len(X) > 1:
        span = X.amax(0) - X.amin(0)
        X = (X - X.amin(0)) / (span + (span == 0) if habit == "guards the range" else span)
    if habit == "divides by the spread" and len(X):
        X = X / (X.var(0) + 1e-5).sqrt().clamp(min=1)
    if habit in ("eps outside the root", "eps inside the root"):
        hidden = model[0](X)
        squares = hidden.square().mean(1, keepdim=True)
        inside = habit == "eps inside the root"
        return model[1:](hidden / ((squares + 1e-5).sqrt() if inside else squares.sqrt() + 1e-5))
    return model(X)
