"""Question 3: one update from several micro-batches, equal to the update of one large batch."""

import math
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch.nn import functional as F

from teachsafe.checks.assignments.fine_tune.accumulation_calls import (
    LEARNING_RATE,
    build_model,
    flat_gradient,
    observe,
)
from teachsafe.checks.assignments.fine_tune.language_models import IGNORED, VOCABULARY
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

GRADIENT, EMPTY, STALE, UPDATE = "gradient", "no labels", "old gradients", "one update"
CLIPPING, MEMORY, LOSS = "clipping", "memory", "returned loss"
POINTS = {GRADIENT: 3.0, EMPTY: 1.0, STALE: 1.0, UPDATE: 1.0, CLIPPING: 1.0, MEMORY: 2.0, LOSS: 1.0}

TOLERANCE = 1e-3  # Relative. Rounding gives about 1e-6, and a mean of means over 1e-1.
NO_CLIPPING = 1e6  # A `max_norm` that no gradient here comes near.

Size = tuple[int, int, int]  # Of a micro-batch: examples, positions, labels that count.


@dataclass(frozen=True)
class Batch:
    """Micro-batches with their model, and the summed loss and its gradient for each of them."""

    inputs: dict[str, Any]
    sizes: tuple[Size, ...]
    losses: ndarray
    gradients: ndarray

    @property
    def counts(self) -> ndarray:
        return np.array([count for *_, count in self.sizes])

    @property
    def gradient(self) -> ndarray:
        """That of the large batch, before clipping."""
        return self.gradients.sum(axis=0) / max(self.counts.sum(), 1)


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"accumulated_step {seed}")
    attention, rnn, convolution = "causal attention", "an RNN", "a causal convolution"
    # With one label every weighting is right, so each aspect can be tried on its own.
    one_label = _draw_batch(rng, attention, (1, 1, 1))
    equal = _draw_batch(rng, attention, (2, 4, 8), (2, 4, 8), (2, 4, 8))
    unequal = _draw_batch(rng, rnn, (3, 5, 2), (3, 5, 14), (1, 5, 5))
    lengths = _draw_batch(rng, attention, (2, 7, 12), (4, 2, 3), (1, 3, 1), (2, 4, 7))
    frozen = _draw_batch(rng, convolution, (2, 4, 1), (2, 4, 7), frozen=True)
    gaps = _draw_batch(rng, rnn, (2, 3, 0), (2, 3, 5), (1, 3, 0), (2, 3, 2), (2, 3, 0))

    plain, weighted = _case(GRADIENT, equal), _case(GRADIENT, unequal)
    others = [_case(GRADIENT, batch) for batch in (lengths, frozen)]
    loss = _case(LOSS, unequal, after=weighted)
    with_gaps = _case(EMPTY, gaps, after=weighted)
    return [
        *(_case(aspect, one_label) for aspect in POINTS),
        plain,
        weighted,
        *others,
        _case(STALE, one_label, stale=True),
        _case(STALE, unequal, stale=True, after=weighted),
        _case(UPDATE, equal),
        _case(UPDATE, unequal),
        _case(CLIPPING, one_label, limit=0.25),
        _case(CLIPPING, unequal, limit=0.25, after=weighted),
        _case(CLIPPING, unequal, limit=1.5, after=weighted),
        _case(MEMORY, equal),
        _case(LOSS, equal, after=plain),
        loss,
        *(_case(LOSS, each.secret, after=each) for each in others),
        with_gaps,
        _case(MEMORY, gaps, after=with_gaps),
        _case(EMPTY, gaps, after=loss, judge_loss=True),
        _case(EMPTY, _draw_batch(rng, attention, (2, 3, 0), (1, 3, 0))),
    ]


def _draw_batch(rng: random.Random, mixer: str, *sizes: Size, frozen: bool = False) -> Batch:
    inputs: dict[str, Any] = {"mixer": mixer, "seed": rng.randrange(2**31), "frozen": frozen}
    inputs["micro_batches"] = [_draw_micro_batch(rng, *size) for size in sizes]
    model = build_model(inputs)
    losses, gradients = [], []
    for tokens, labels in inputs["micro_batches"]:
        model.zero_grad()
        with torch.enable_grad():
            logits = model(torch.tensor(tokens))
            loss = F.cross_entropy(logits.mT, torch.tensor(labels), reduction="sum")
        loss.backward()
        losses.append(loss.item())
        gradients.append(flat_gradient(model).tolist())
    return Batch(inputs, sizes, np.array(losses), np.array(gradients))


def _draw_micro_batch(rng: random.Random, examples: int, positions: int, count: int) -> list:
    """The inputs and the labels, as nested lists."""
    places = examples * positions
    labels = rng.choices(range(1, VOCABULARY), k=count) + [IGNORED] * (places - count)
    if 1 < count < places:
        labels[0] = 0  # An id like any other, which `labels > 0` would not count.
    rng.shuffle(labels)
    tokens = rng.choices(range(VOCABULARY), k=places)
    return np.reshape([tokens, labels], (2, examples, positions)).tolist()


def _case(
    aspect: str,
    batch: Batch,
    after: Case | None = None,
    limit: float | None = None,
    stale: bool = False,
    judge_loss: bool = False,
) -> Case:
    """`limit` is `max_norm` as a multiple of the norm of the right gradient."""
    max_norm = NO_CLIPPING if limit is None else limit * float(np.linalg.norm(batch.gradient))
    frozen = ", whose embedding is frozen" if batch.inputs["frozen"] else ""
    lines = [f"a model with {batch.inputs['mixer']}{frozen}, max_norm={max_norm:.4g}"]
    for examples, positions, count in batch.sizes:
        lines.append(f"micro-batch of shape ({examples}, {positions}), labels that count: {count}")
    if stale:
        lines.append("the parameters still hold the gradients of an earlier step")
    inputs = {**batch.inputs, "max_norm": max_norm, "stale": stale, "judge_loss": judge_loss}
    return Case(aspect, inputs, "\n".join(lines), secret=batch, after=after)


def judge(case: Case, seen: Plain) -> Verdict:
    batch: Batch = case.secret
    if not batch.counts.any():
        stepped = seen["updates"] or seen["scheduler_steps"]
        return NamedMistake("update_without_labels") if stepped else None
    if seen["updates"] < 1:
        return NamedMistake("no_update")
    if case.aspect == UPDATE:
        return _judge_update(seen)
    if case.aspect == MEMORY:
        return _judge_memory(batch, seen)
    if case.aspect == LOSS or case.inputs["judge_loss"]:
        # A wrong gradient fails here too, so that it excuses the cases that come after this one.
        return (case.after and _judge_gradient(case, seen)) or _judge_loss(case, seen)
    return _judge_gradient(case, seen)


def _judge_update(seen: Plain) -> Verdict:
    if seen["updates"] != 1:
        return NamedMistake("several_updates", f"{seen['updates']} updates", "1 update")
    if seen["scheduler_steps"] != 1:
        return NamedMistake("scheduler_steps", f"{seen['scheduler_steps']} steps", "1 step")
    if not math.isclose(seen["learning_rate"], LEARNING_RATE):
        return NamedMistake("scheduler_first", f"{seen['learning_rate']:g}", f"{LEARNING_RATE:g}")
    return None


def _judge_memory(batch: Batch, seen: Plain) -> Verdict:
    if seen["most_examples"] == 0:
        return NamedMistake("no_gradient")
    if seen["most_examples"] > max(examples for examples, *_ in batch.sizes):
        return NamedMistake("one_large_batch", yours=f"{seen['most_examples']} examples at once")
    return NamedMistake("graphs_held") if seen["graph_held"] else None


def _judge_loss(case: Case, seen: Plain) -> Verdict:
    batch: Batch = case.secret
    loss, expected = seen["loss"], batch.losses.sum() / batch.counts.sum()
    shown = loss if isinstance(loss, str) else f"{loss:.5g}", f"{expected:.5g}"
    if isinstance(loss, str) or not math.isclose(loss, expected, rel_tol=TOLERANCE):
        if case.aspect == EMPTY:
            return NamedMistake("empty_counts", *shown)
        return NamedMistake("wrong_loss", *shown)
    return NamedMistake("loss_has_graph") if seen["loss_has_graph"] else None


def _judge_gradient(case: Case, seen: Plain) -> Verdict:
    batch: Batch = case.secret
    found = np.array(seen["gradient"], float).reshape(batch.gradient.shape)
    expected = batch.gradient * min(1, case.inputs["max_norm"] / np.linalg.norm(batch.gradient))
    gap = _gap(found, expected)
    if gap <= TOLERANCE:
        return None
    return _name_wrong_gradient(case, found, seen["updates"]).showing(
        f"a gradient of norm {np.linalg.norm(found):.4g}, with a gap of {gap:.2g}",
        f"a gradient of norm {np.linalg.norm(expected):.4g}",
    )


def _name_wrong_gradient(case: Case, found: ndarray, updates: int) -> NamedMistake:
    batch: Batch = case.secret
    if not found.any():
        return NamedMistake("no_gradient")
    if case.inputs["stale"]:
        return NamedMistake("stale_gradients")
    if case.aspect == CLIPPING and case.inputs["max_norm"] != NO_CLIPPING:
        unclipped = _gap(found, batch.gradient) <= TOLERANCE
        return NamedMistake("not_clipped") if unclipped else NamedMistake("clipped_wrongly")
    if not batch.counts.all():
        return NamedMistake("empty_counts")
    if updates > 1:
        return NamedMistake("several_updates")
    if _same_direction(found, batch.gradient):
        return NamedMistake("wrong_scale")
    if _same_direction(found, batch.gradients[-1]):
        return NamedMistake("last_micro_batch")
    if _same_direction(found, (1 / batch.counts) @ batch.gradients):
        return NamedMistake("mean_of_means")
    return NamedMistake("wrong_gradient")


def _gap(found: ndarray, expected: ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def _same_direction(one: ndarray, other: ndarray) -> bool:
    return _gap(one / np.linalg.norm(one), other / np.linalg.norm(other)) <= TOLERANCE


def explain_error(case: Case, error: str) -> Verdict:
    if case.inputs["frozen"] and ("NoneType" in error or "require grad" in error):
        return NamedMistake("frozen_parameter", yours=error)
    if not case.secret.counts.all():
        return NamedMistake("empty_raises", yours=error)
    return None


QUESTION = Question(
    id="accumulated_step",
    points=POINTS,
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=explain_error,
)
