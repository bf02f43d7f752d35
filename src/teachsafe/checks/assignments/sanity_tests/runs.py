"""One run of a pipeline, with the habits that live in its updates and its predictions.

Where a habit sits near a limit of the exercise, it sets the loss or the error exactly. Left to
the training, it would fall on either side of a wrong test's limit, by the seed.
"""

import math

import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.sanity_tests.batches import degenerate_kinds
from teachsafe.checks.assignments.sanity_tests.designs import DESIGNS
from teachsafe.checks.assignments.sanity_tests.losses import batch_loss, forward
from teachsafe.checks.assignments.sanity_tests.recipes import Recipe

CLASSIFIER_RATE, REGRESSION_RATE, MOMENTUM = 0.1, 0.02, 0.9

# The numbers from here on are also in messages of feedback.toml.
TINY_RATE = 1e-12
SLOW_STEPS = 160  # A sound pipeline may show no progress for so long.
# For how many steps the learning rate is tiny.
IDLE_STEPS = {"warms up": SLOW_STEPS, "starts too late": 210, "rate 1e-12": math.inf}
# On either side of the exercise's limits of 5%.
WITHIN_LIMIT, BEYOND_LIMIT = 0.02, 0.09
# The share of the first loss that never goes away.
LOSS_FLOORS = {"levels off low": WITHIN_LIMIT, "levels off high": BEYOND_LIMIT}

REFUSAL = "the pipeline cannot train on this batch"


class BatchError(Exception):
    """An exception of the pipeline's own, which no list of built-in ones includes."""


CRASHES = {"raises RuntimeError": RuntimeError, "raises its own error": BatchError}


class Run:
    """A model with SGD's state. It holds no closure, so `copy.deepcopy` gives a run of its own."""

    def __init__(self, recipe: Recipe, model: nn.Sequential) -> None:
        self.recipe, self.design, self.model = recipe, DESIGNS[recipe.design], model
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.velocities = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = 0
        self.first_loss = math.nan
        self.latest_batch: tuple[Tensor, Tensor] | None = None

    def step(self, X: Tensor, y: Tensor, mask: Tensor | None = None) -> float:
        """Takes one update, and returns the loss from before it."""
        recipe, X, y = self.recipe, X.to(self.design.dtype), torch.as_tensor(y)
        triggered = bool(recipe.needs) and recipe.needs in degenerate_kinds(X, mask)
        if triggered and recipe.habit in CRASHES:
            raise CRASHES[recipe.habit](REFUSAL)
        self.steps += 1
        self.latest_batch = X, y
        for weight in self.weights:
            weight.grad = None
        with torch.enable_grad():
            loss = batch_loss(recipe, self.model, X, y, mask)
            loss.backward()
        if recipe.habit != "never steps":
            self._update()
        if triggered and recipe.habit == "spoils its loss":
            return recipe.value
        if triggered:
            self._spoil_one_entry()
        return self._reported(loss.item())

    @torch.no_grad()
    def _update(self) -> None:
        # Written out, because `torch.optim` takes longer than the rest of so small a step.
        rate = CLASSIFIER_RATE if self.design.classes else REGRESSION_RATE / self.design.scale**2
        if self.steps <= IDLE_STEPS.get(self.recipe.habit, 0):
            rate = TINY_RATE
        for weight, velocity in zip(self.weights, self.velocities, strict=True):
            if weight.grad is not None:
                weight.add_(velocity.mul_(MOMENTUM).add_(weight.grad, alpha=-rate))

    def _spoil_one_entry(self) -> None:
        """Plants a NaN or Inf after the update, so that it shows in that one place only."""
        recipe = self.recipe
        if recipe.habit == "spoils a gradient":
            gradient = self.model.get_parameter(recipe.tensor).grad
            assert gradient is not None
            gradient.view(-1)[-1] = recipe.value
        if recipe.habit in ("spoils a parameter", "spoils a buffer"):
            self.model.state_dict()[recipe.tensor].view(-1)[-1] = recipe.value

    def _reported(self, loss: float) -> float:
        if self.steps == 1:
            self.first_loss = loss
        elif self.recipe.habit == "reports NaN":
            return math.nan
        if floor := LOSS_FLOORS.get(self.recipe.habit):
            return loss + self.first_loss * floor / (1 - floor)
        return loss

    @torch.no_grad()
    def predict(self, X: Tensor) -> Tensor:
        """Returns one class or number per row."""
        X = X.to(self.design.dtype)
        if self.model.training:
            self.model.eval()
        out = forward(self.recipe, self.model, X)
        predictions = out.argmax(1) if self.design.classes else out[:, 0]
        if self.latest_batch is None:
            return predictions
        rows, targets = self.latest_batch
        planned = self._planned_predictions(rows, targets)
        if planned is not None:
            # By the rows' values, so it does not matter how a test orders or splits its request.
            asked, trained = (X[:, None] == rows).all(2).nonzero(as_tuple=True)
            predictions[asked] = planned[trained].to(predictions.dtype)
        return predictions

    def _planned_predictions(self, rows: Tensor, targets: Tensor) -> Tensor | None:
        """What the habit makes `predict` say for the latest batch, or None to leave it alone."""
        habit = self.recipe.habit
        lagging = habit == "predictions lag" and self.steps <= SLOW_STEPS
        if self.design.classes:
            if lagging or habit == "misses one row":
                missed = (rows == rows[len(rows) // 2]).all(1)
                return (targets + missed) % self.design.classes
            return None
        targets = targets.to(self.design.dtype)
        deviations = targets - targets.mean()
        variance = deviations.square().mean()
        if lagging or habit == "predicts the mean":
            return targets - deviations
        if habit == "predicts nearly right":
            return targets + (WITHIN_LIMIT * variance).sqrt()
        if habit == "predicts too high":
            return targets + (BEYOND_LIMIT * variance).sqrt()
        if habit == "predicts too flat":
            return targets - math.sqrt(BEYOND_LIMIT) * deviations
        if habit == "predicts one NaN":
            return targets.masked_fill((rows == rows[-1]).all(1), math.nan)
        return None
