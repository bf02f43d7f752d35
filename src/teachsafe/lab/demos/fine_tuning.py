"""Chapter 16's pretrained models, its pictures of what changed, and its demo of forgetting."""

import copy
from collections.abc import Mapping
from functools import cache
from itertools import pairwise

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter
from torch import Tensor, nn

from teachsafe.lab import architectures, data, language
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.models import seeded, update
from teachsafe.lab.plots import BLUE, WIDTH, figure, legend, number

SMALLEST_NUMBER = 1000  # Shorter numbers are rare, and would take far more steps to learn.
TRAINING_SENTENCES = 2000
VALIDATION_SENTENCES = 100
SIGNS = torch.tensor(language.encode("= :"))

PRETRAINING_STEPS = 100
PRETRAINING_BATCH_SIZE = 32
PRETRAINING_LEARNING_RATE = 0.01
CNN_STEPS = 40
TRAINING_IMAGES = 1400  # Of 1,797.

STEPS = 50
BATCH_SIZE = 16
SCORED_STEPS = (0, 3, 10, 20, 30, 40, 50)  # Closer together where the scores change fastest.
LEARNING_RATES = [3e-4, 1e-3, 1e-2]
REPLAYED = 4  # Old sentences in each batch.

SIZE_EDGES = [2.0**power for power in range(-10, 3)]  # bfloat16's spacing doubles at each.


@cache
def task(sign: str) -> tuple[Tensor, Tensor]:
    """Returns the training and the validation sentences with this sign, for four-digit numbers."""
    training, validation = (
        [each for each in part if each >= SMALLEST_NUMBER] for part in language.numbers()
    )
    return (
        language.sentences(training[:TRAINING_SENTENCES], sign),
        language.sentences(validation[:VALIDATION_SENTENCES], sign),
    )


@torch.no_grad()
def accuracy(model: nn.Module, sentences: Tensor) -> float:
    """Returns the share of sentences in which the model gets every token after the sign right."""
    inputs, labels = sentences[:, :-1], sentences[:, 1:]
    in_answer = (torch.isin(inputs, SIGNS).cumsum(dim=1) > 0) & (labels != language.PAD)
    wrong = in_answer & (model(inputs).argmax(dim=-1) != labels)
    return int((~wrong.any(dim=1)).sum()) / len(sentences)


def pretrained(seed: int = 0) -> language.Transformer:
    """Returns a new copy of a transformer that has learned the sentences with `=`."""
    return copy.deepcopy(_pretrain(seed))


@cache
def _pretrain(seed: int) -> language.Transformer:
    sentences, _ = task("=")
    with seeded(seed):
        model = language.Transformer()
        optimizer = torch.optim.AdamW(model.parameters(), lr=PRETRAINING_LEARNING_RATE, fused=True)
        for _ in range(PRETRAINING_STEPS):
            batch = sentences[torch.randint(len(sentences), (PRETRAINING_BATCH_SIZE,))]
            update(optimizer, language.next_token_loss(model, batch))
    model.zero_grad()
    return model


def images() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns images and their digits for training, then others for validation."""
    X, y = data.digit_images()
    return X[:TRAINING_IMAGES], y[:TRAINING_IMAGES], X[TRAINING_IMAGES:], y[TRAINING_IMAGES:]


def pretrained_backbone(seed: int = 0) -> nn.Module:
    """Trains a CNN with BatchNorm to name digits, and returns all of it but the last layer."""
    X, y, _, _ = images()
    model = architectures.cnn(seed=seed)
    optimizer = torch.optim.Adam(model.parameters(), lr=PRETRAINING_LEARNING_RATE)
    architectures.fit(model, optimizer, X, y, steps=CNN_STEPS, seed=seed)
    model.zero_grad()
    return nn.Sequential(*list(model.children())[:-1])


def changes_plot(runs: Mapping[str, Mapping[str, float]]) -> Figure:
    """Draws a panel per run, with a bar for the share of each layer's weights that changed."""
    names = [name for name in next(iter(runs.values())) if name.endswith(".weight")]
    whole_figure = Figure(figsize=(WIDTH, 0.9 + 0.19 * len(names)), layout="constrained")
    panels = whole_figure.subplots(ncols=len(runs), sharey=True, squeeze=False)[0]
    for panel, (title, shares) in zip(panels, runs.items(), strict=True):
        widths = [shares[name] for name in names]
        panel.barh([name.removesuffix(".weight") for name in names], widths, color=BLUE)
        for position, width in enumerate(widths):
            if width == 0:
                panel.text(0.03, position, "0", va="center")
        panel.set_title(title, loc="left", fontsize=10, fontweight="bold")
        panel.set(xlabel="weights changed", xlim=(0, 1.2), xticks=[0, 0.5, 1])
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="layer", ylim=(len(names) - 0.4, -0.6))
    return whole_figure


def changes_by_size(before: nn.Module, after: nn.Module) -> list[float]:
    """Returns the share of weights that changed, for each range of sizes in SIZE_EDGES."""
    end = nn.utils.parameters_to_vector(after.parameters())
    start = nn.utils.parameters_to_vector(before.parameters()).to(end.dtype)
    changed, sizes = (start != end).float(), start.abs().float()
    return [
        changed[(low <= sizes) & (sizes < high)].mean().item() for low, high in pairwise(SIZE_EDGES)
    ]


def size_plot(before: nn.Module, runs: Mapping[str, nn.Module]) -> Axes:
    """Plots, for each fine-tuned copy of `before`, how often weights of each size changed."""
    plot = figure("size of the weight (log scale)", "weights changed", "Which weights moved")
    middles = [(low * high) ** 0.5 for low, high in pairwise(SIZE_EDGES)]
    for label, after in runs.items():
        plot.plot(middles, changes_by_size(before, after), label=label, marker="o", markersize=4)
    plot.set_xscale("log")
    plot.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    plot.yaxis.set_major_formatter(PercentFormatter(1))
    legend(plot)
    return plot


@cache
def run(learning_rate: float, replayed: int) -> tuple[list[float], list[float]]:
    """Returns the old and the new task's accuracy at SCORED_STEPS of the loop in chapter 16."""
    (old, old_validation), (new, new_validation) = task("="), task(":")
    model = pretrained()
    optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate, fused=True)
    old_scores: list[float] = []
    new_scores: list[float] = []
    with seeded(0):
        for step in range(STEPS + 1):
            if step in SCORED_STEPS:
                old_scores.append(accuracy(model, old_validation))
                new_scores.append(accuracy(model, new_validation))
            if step < STEPS:
                batch = new[torch.randint(len(new), (BATCH_SIZE,))]
                batch[:replayed] = old[torch.randint(len(old), (replayed,))]
                update(optimizer, language.next_token_loss(model, batch))
    return old_scores, new_scores


def draw(learning_rate: float, replay: bool) -> tuple[Axes, str]:
    """Plots the accuracy on both tasks during fine-tuning."""
    old, new = run(learning_rate, REPLAYED if replay else 0)
    plot = figure("step", "validation accuracy", "Both tasks during fine-tuning")
    plot.plot(SCORED_STEPS, old, label="old task (=)", marker="o", markersize=4)
    plot.plot(SCORED_STEPS, new, label="new task (:)", marker="s", markersize=4)
    plot.set_ylim(-0.04, 1.04)
    plot.yaxis.set_major_formatter(PercentFormatter(1))
    legend(plot)
    return plot, (
        f"After {STEPS} steps the model scores {old[-1]:.0%} on the old task "
        f"and {new[-1]:.0%} on the new one."
    )


def explorer() -> None:
    """Shows the demo."""
    explore(
        draw,
        learning_rate=Control("Learning rate", LEARNING_RATES, start=1e-2),
        replay=Control("Replay old sentences", [False, True]),
    )
