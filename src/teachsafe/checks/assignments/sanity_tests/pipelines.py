"""Builds the pipelines that a learner's tests are tried on.

A recipe has a design, which shows (the data and the layers), and a habit, which does not: it
lives in closures, so sound and broken pipelines have the same names and attributes.
"""

import itertools
import random
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

ROWS, COLUMNS, WIDTH, CLASSES = 60, 16, 32, 5
BATCH_SIZE = 20
WARM_UP_STEPS = 100
TARGET_SCALES = {"tiny targets": 1e-3, "huge targets": 1e5}  # The other designs classify.


@dataclass(frozen=True)
class Recipe:
    """All that it takes to build one pipeline in the student's process."""

    design: str
    habit: str
    data_seed: int


def assemble(recipe: Recipe) -> SimpleNamespace:
    """Builds a pipeline as the exercise describes it: `X`, `y`, `start` and `train`."""
    X, y = _data(recipe)
    habit = recipe.habit
    lasting = np.random.default_rng(recipe.data_seed)  # Made once: no call's seed reaches it.
    kept: list[nn.Sequential] = []
    calls = itertools.count(1)

    def start(seed: int) -> SimpleNamespace:
        torch.default_generator.manual_seed(seed)
        return _start_run(recipe, _model(recipe.design))

    def train(seed: int) -> nn.Module:
        seed = 42 if habit == "fixed seed" else int(seed) % 2**32
        if habit != "seeds after building":
            torch.default_generator.manual_seed(seed)
        model = _model(recipe.design)
        torch.default_generator.manual_seed(seed)
        if habit != "leaves NumPy":
            np.random.seed(seed)
        if habit != "leaves random":
            random.seed(seed)
        if habit in ("resets its model", "keeps its model"):
            kept.append(model)
            if habit == "resets its model":
                kept[0].load_state_dict(model.state_dict())
            model = kept[0]
        run = _start_run(recipe, model)
        order = lasting.permutation(ROWS) if habit == "lasting shuffler" else torch.randperm(ROWS)
        for rows in torch.as_tensor(order).split(BATCH_SIZE):
            noise = torch.tensor(np.random.normal(0, 0.1, (BATCH_SIZE, COLUMNS)), dtype=X.dtype)
            inputs, targets = (X[rows] + noise) * random.uniform(0.8, 1.2), y[rows]
            if habit == "adds in any order":
                shuffled = lasting.permutation(BATCH_SIZE)
                inputs, targets = inputs[shuffled], targets[shuffled]
            run.step(inputs, targets)
        if habit == "samples its statistics":
            model(X[lasting.permutation(ROWS)[:BATCH_SIZE]])
        torch.rand(next(calls))  # No two calls leave the global generator in the same state.
        return model

    return SimpleNamespace(X=X.clone(), y=y.clone(), start=start, train=train)


def _data(recipe: Recipe) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(recipe.data_seed)
    X = torch.randn(ROWS, COLUMNS, generator=generator)
    signal = X @ torch.randn(COLUMNS, generator=generator)
    if recipe.design in TARGET_SCALES:
        return X, (signal - signal.mean()) / signal.std() * TARGET_SCALES[recipe.design]
    return X[signal.argsort()], torch.arange(ROWS) * CLASSES // ROWS


def _model(design: str) -> nn.Sequential:
    middle = {
        "linear": [],
        "dropout": [nn.ReLU(), nn.Dropout(0.2)],
        "batch norm": [nn.BatchNorm1d(WIDTH), nn.ReLU()],
    }.get(design, [nn.Tanh()])
    first = nn.Linear(COLUMNS, WIDTH, bias=False)
    last = nn.Linear(WIDTH, 1 if design in TARGET_SCALES else CLASSES)
    last.bias.requires_grad_(design != "frozen bias")
    return nn.Sequential(first, *middle, last)


def _start_run(recipe: Recipe, model: nn.Sequential) -> SimpleNamespace:
    habit, scale = recipe.habit, TARGET_SCALES.get(recipe.design)
    learning_rate = 0.02 / scale**2 if scale else 0.1
    if habit == "rate 1e-12":
        learning_rate = 1e-12
    optimizer = torch.optim.SGD(model.parameters(), lr=learning_rate, momentum=0.9)
    steps = 0

    def step(X: Tensor, y: Tensor, mask: Tensor | None = None) -> float:
        nonlocal steps
        steps += 1
        if habit == "warms up":
            optimizer.param_groups[0]["lr"] = learning_rate * min(1, steps / WARM_UP_STEPS) ** 6
        optimizer.zero_grad()
        with torch.enable_grad():
            loss = _loss(habit, scale, model, X, y, selected(X, mask))
            loss.backward()
        if habit != "never steps":
            optimizer.step()
        return loss.item()

    @torch.no_grad()
    def predict(X: Tensor) -> Tensor:
        out = _forward(habit, model.eval(), X / 255 if habit == "predicts rescaled" else X)
        return out[:, 0] * scale if scale else out.argmax(1)

    return SimpleNamespace(model=model, step=step, predict=predict)


def selected(X: Tensor, mask: Tensor | None) -> Tensor:
    """Which rows of a batch count. Without a mask, all do."""
    return torch.ones(len(X), dtype=torch.bool) if mask is None else torch.as_tensor(mask).bool()


def _loss(
    habit: str, scale: float | None, model: nn.Sequential, X: Tensor, y: Tensor, mask: Tensor
) -> Tensor:
    count = mask.sum()
    # BatchNorm cannot take statistics from a single row, so it uses its running ones then.
    training = habit == "always in training mode" or bool(count > 1)
    if model.training != training:
        model.train(training)
    if habit == "previews all rows":
        model(X)
    if habit == "multiplies by the mask":
        return (_loss_per_row(habit, scale, model, X, y) * mask).sum() / count.clamp(min=1)
    if habit == "selects afterwards":
        return _loss_per_row(habit, scale, model, X, y)[mask].sum() / count.clamp(min=1)
    if habit == "mends the loss":
        errors = _loss_per_row(habit, scale, model, torch.where(mask[:, None], X, 0), y)
        return ((errors * mask).sum() / count).nan_to_num()
    total = _loss_per_row(habit, scale, model, X[mask], y[mask]).sum()
    if habit == "divides by the count":
        return total / count
    if habit == "adds a fee per row":
        return total / count.clamp(min=1) + 0.01 / count
    return total / count.clamp(min=1)


def _loss_per_row(
    habit: str, scale: float | None, model: nn.Sequential, X: Tensor, y: Tensor
) -> Tensor:
    out = _forward(habit, model, X)
    if habit == "shuffles targets":
        y = y[torch.randperm(len(y))]
    if habit == "shifts targets":
        y = (y + 1) % CLASSES
    if scale and habit == "broadcasts":
        return (out * scale - y).square().mean(1)
    if scale:
        return (out[:, 0] * scale - y).square()
    out = out.softmax(1) if habit == "softmax first" else out
    return nn.functional.cross_entropy(out, y, reduction="none")


def _forward(habit: str, model: nn.Sequential, X: Tensor) -> Tensor:
    if habit == "zeroes inputs":
        X = X * 0
    if habit == "logs inputs":
        X = X.log()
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
