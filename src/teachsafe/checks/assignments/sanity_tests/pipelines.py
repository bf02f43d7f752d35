"""Builds the pipelines that a learner's tests are tried on, with the habits of their `train`."""

import random

import numpy as np
import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.sanity_tests.designs import make_data, make_model
from teachsafe.checks.assignments.sanity_tests.recipes import Recipe
from teachsafe.checks.assignments.sanity_tests.runs import Run

BATCHES, BATCH_SIZE = 2, 20  # Of one call of `train`.
FIXED_SEED = 42
# These train from FIXED_SEED. The last two then let the caller's seed change one tensor.
TRAIN_FROM_FIXED_SEED = ("fixed seed", "seeds one tensor", "seeds one tensor faintly")
REUSE_THEIR_MODEL = ("resets its model", "resets its parameters", "keeps its model")
# Small enough that its last bit is lost in any sum or tolerance, and yet its square is not 0.
SMALL_ENTRY = 2.0**-20
FAINT = 1e-10  # Below the default tolerances of `torch.allclose`.


class Pipeline:
    """What the exercise describes: `X`, `y`, `start` and `train`."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.X, self.y = make_data(recipe.design, recipe.data_seed)
        self.lasting = np.random.default_rng(recipe.data_seed)  # No call's seed reaches it.
        self.kept: nn.Sequential | None = None
        self.calls = 0

    def start(self, seed: int) -> Run:
        """Returns a run with an untrained model."""
        torch.default_generator.manual_seed(int(seed))
        return Run(self.recipe, make_model(self.recipe.design))

    def train(self, seed: int) -> nn.Module:
        """Returns the model after a short training."""
        habit, seed = self.recipe.habit, int(seed) % 2**32
        self.calls += 1
        model = self._seed_and_build(FIXED_SEED if habit in TRAIN_FROM_FIXED_SEED else seed)
        if habit in REUSE_THEIR_MODEL:
            model = self._reuse(model)
        self._fit(model)
        if self.recipe.tensor:
            self._touch(model.state_dict()[self.recipe.tensor].view(-1), seed)
        torch.rand(self.calls)  # No two calls leave the global generator in the same state.
        return model

    def _seed_and_build(self, seed: int) -> nn.Sequential:
        habit = self.recipe.habit
        if habit != "seeds after building":
            torch.default_generator.manual_seed(seed)
        model = make_model(self.recipe.design)
        torch.default_generator.manual_seed(seed)
        if habit != "leaves NumPy":
            np.random.seed(seed)
        if habit != "leaves random":
            random.seed(seed)
        return model

    def _reuse(self, fresh: nn.Sequential) -> nn.Sequential:
        if self.kept is None:
            self.kept = fresh
        elif self.recipe.habit == "resets its model":
            self.kept.load_state_dict(fresh.state_dict())
        elif self.recipe.habit == "resets its parameters":
            self.kept.load_state_dict(dict(fresh.named_parameters()), strict=False)
        return self.kept

    def _fit(self, model: nn.Sequential) -> None:
        habit, X, lasting = self.recipe.habit, self.X, self.lasting
        run = Run(self.recipe, model)
        shuffle = lasting.permutation if habit == "lasting shuffler" else torch.randperm
        for rows in torch.as_tensor(shuffle(len(X))).split(BATCH_SIZE)[:BATCHES]:
            noise = torch.tensor(np.random.normal(0, 0.1, X[rows].shape), dtype=X.dtype)
            inputs, targets = (X[rows] + noise) * random.uniform(0.8, 1.2), self.y[rows]
            if habit == "adds in any order":
                shuffled = lasting.permutation(BATCH_SIZE)
                inputs, targets = inputs[shuffled], targets[shuffled]
            run.step(inputs, targets)
        if habit == "samples its statistics":
            model(X[lasting.permutation(len(X))[:BATCH_SIZE]])

    def _touch(self, entries: Tensor, seed: int) -> None:
        """Makes one tensor depend on the number of the call, or on the seed."""
        habit = self.recipe.habit
        if habit in ("last bit rises", "last bit falls"):
            bits = self.calls if habit == "last bit rises" else -self.calls
            entries[-1] = SMALL_ENTRY * (1 + bits * torch.finfo(entries.dtype).eps)
        elif habit == "counts on":
            entries += self.calls
        elif habit == "reorders":
            entries.copy_(entries.roll(self.calls))
        else:
            size = FAINT if habit == "seeds one tensor faintly" else 1.0
            entries.copy_(torch.tensor(np.random.default_rng(seed).normal(0, size, len(entries))))
