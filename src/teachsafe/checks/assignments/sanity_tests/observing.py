"""Runs a learner's test on each pipeline, and notes its verdict and what it tried."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from teachsafe.checks.assignments.sanity_tests.pipelines import Recipe, assemble, selected
from teachsafe.checks.model import Plain

# The kinds of degenerate batch that `observe` recognizes.
NO_ROW = "no row selected"
ONE_ROW = "one row selected"
ZERO_ROW = "a selected row of zeros"
CONSTANT_COLUMN = "a constant column"
NAN_PADDING = "NaN in an unselected row"
NAN_SELECTED = "NaN or Inf in a selected row"


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    """Runs the test on each pipeline of a case, and returns a dict of notes for each."""
    return [_observe_one(answer, recipe, inputs["note_batches"]) for recipe in inputs["recipes"]]


def _observe_one(answer: Callable, recipe: Recipe, note_batches: bool) -> Plain:
    noted: Plain = {
        "steps": 0,  # The most in one run.
        "rows": 0,  # The most in one batch.
        "targets": 0,  # The most different ones in one batch.
        "trainings": 0,
        "batches": [],  # The degenerate kinds among them.
    }
    with _own_generators(recipe.data_seed):
        pipeline = _watched(recipe, noted, note_batches)
        X, before = pipeline.X, pipeline.X.clone()
        verdict = answer(pipeline)
    return {**noted, "data_changed": not X.equal(before), "verdict": _as_plain(verdict)}


def _as_plain(verdict: Any) -> bool | str:
    """A bool, also from a tensor or array that holds one, or else the repr."""
    if isinstance(verdict, Tensor | np.ndarray | np.bool_) and len(verdict.reshape(-1)) == 1:
        verdict = verdict.item()
    return verdict if type(verdict) is bool else repr(verdict)[:80]


@contextmanager
def _own_generators(seed: int) -> Iterator[None]:
    """Seeds the global generators, so that a regrade repeats, and puts them back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed + 1)
            random.seed(seed + 1)
            np.random.seed(seed + 1)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _watched(recipe: Recipe, noted: Plain, note_batches: bool) -> SimpleNamespace:
    """The recipe's pipeline, which writes into `noted` how it is used."""
    pipeline = assemble(recipe)

    def start(seed: int) -> SimpleNamespace:
        run, steps = pipeline.start(seed), 0

        def step(X: Tensor, y: Tensor, mask: Tensor | None = None) -> float:
            nonlocal steps
            steps += 1
            noted["steps"] = max(noted["steps"], steps)
            noted["rows"] = max(noted["rows"], len(X))
            noted["targets"] = max(noted["targets"], len(set(y.flatten().tolist())))
            if note_batches:
                noted["batches"] = sorted({*noted["batches"], *_degenerate_kinds(X, mask)})
            return run.step(X, y, mask)

        return SimpleNamespace(model=run.model, step=step, predict=run.predict)

    def train(seed: int) -> torch.nn.Module:
        noted["trainings"] += 1
        return pipeline.train(seed)

    return SimpleNamespace(X=pipeline.X, y=pipeline.y, start=start, train=train)


def _degenerate_kinds(X: Tensor, mask: Tensor | None) -> list[str]:
    mask = selected(X, mask)
    rows = X[mask]
    found = {
        NO_ROW: len(rows) == 0,
        ONE_ROW: len(rows) == 1,
        ZERO_ROW: (rows == 0).all(1).any(),
        CONSTANT_COLUMN: len(rows) > 1 and (rows == rows[0]).all(0).any(),
        NAN_PADDING: len(rows) > 1 and X[~mask].isnan().any(),
        NAN_SELECTED: not rows.isfinite().all(),
    }
    return [name for name, present in found.items() if present]
