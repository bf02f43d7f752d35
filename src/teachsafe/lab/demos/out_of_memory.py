"""Chapter 17's figures and demo: what fills the memory, and six moments at which it runs out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor, nn

from teachsafe.lab import language
from teachsafe.lab.demos.out_of_memory_meter import MB, Meter
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.models import seeded
from teachsafe.lab.plots import BLUE, GREEN, ORANGE, PURPLE, WIDTH, figure, legend

BANDS = {"weights": BLUE, "optimizer state": PURPLE, "gradients": GREEN, None: ORANGE}
PHASES = ("forward", "backward", "update")
TIMELINE_STEPS = 3
POINTS_PER_STRETCH = 24  # A phase or a step has hundreds of operations, too many to draw.

LIMIT = 5 * MB
STEPS = 6
LONG_STEP = 4  # The step whose batch may hold one long sentence.
SHORT_LENGTH = 6  # Tokens in the longest sentence for a two-digit number.
STAGES = ["load", *map(str, range(1, STEPS + 1)), "validate"]
VALIDATION_BATCHES = 2


def timeline(build: Callable[[], nn.Module], X: Tensor, y: Tensor) -> Axes:
    """Plots the memory during three steps of Adam, stacked by what it holds."""
    with seeded(0), Meter() as meter:
        model = build()
        optimizer = torch.optim.Adam(model.parameters())
        meter.label(model.parameters(), "weights")
        ends = [meter.operations]
        for _ in range(TIMELINE_STEPS):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(X), y)
            ends.append(meter.operations)
            loss.backward()
            ends.append(meter.operations)
            meter.label((p.grad for p in model.parameters() if p.grad is not None), "gradients")
            optimizer.step()
            ends.append(meter.operations)
        for state in optimizer.state.values():
            meter.label([state["exp_avg"], state["exp_avg_sq"]], "optimizer state")
    time = _spread_evenly(ends)
    bands = np.array([meter.history(label)[ends[0] :] for label in BANDS]) / MB
    kept = _local_peaks(time, bands.sum(axis=0))
    time, bands = time[kept], bands[:, kept]
    axes = figure("phase of the step", "memory (MB)", "Three steps of training", height=3.7)
    axes.stackplot(time, bands, colors=list(BANDS.values()), alpha=0.45, linestyle="-")
    axes.plot(time, bands.sum(axis=0), color="black", linewidth=0.9, linestyle="-")
    _name_bands(axes, time, bands)
    phases = PHASES * TIMELINE_STEPS
    axes.set_xticks(np.arange(len(phases)) + 0.5, phases, rotation=45)
    axes.set(xlim=(0, len(phases)), ylim=(0, 1.15 * meter.peak / MB))
    for step in range(TIMELINE_STEPS):
        axes.text(len(PHASES) * step + 1, 1.05 * meter.peak / MB, f"step {step + 1}", ha="center")
    return axes


def _name_bands(axes: Axes, time: np.ndarray, bands: np.ndarray) -> None:
    middles = bands.cumsum(axis=0) - bands / 2
    places = {"weights": 4.5, "optimizer state": 4.5, "gradients": 5.3, "activations": 4.05}
    for middle, (name, x) in zip(middles, places.items(), strict=True):
        y = middle[np.searchsorted(time, x)]
        upright = 90 if name == "activations" else 0  # That band is tall and narrow.
        axes.text(x, y, name, ha="center", va="center", rotation=upright)


def _spread_evenly(ends: Sequence[int]) -> np.ndarray:
    """Returns a position for each operation, such that every stretch between two ends is 1 wide."""
    counts = [end - start for start, end in pairwise(ends)]
    return np.concatenate([i + np.arange(count) / count for i, count in enumerate(counts)])


def _local_peaks(time: np.ndarray, used: np.ndarray) -> list[int]:
    """Returns the index of the greatest use in each short interval of time."""
    interval = (time * POINTS_PER_STRETCH).astype(int)
    groups = [np.flatnonzero(interval == each) for each in np.unique(interval)]
    return [int(group[used[group].argmax()]) for group in groups]


def peak_bars(peaks: Mapping[str, Mapping[str, float]]) -> Figure:
    """Plots a panel of bars for each title. The first bar of each is the one to compare with."""
    whole_figure = Figure(figsize=(WIDTH, 3.1), layout="constrained")
    panels = whole_figure.subplots(ncols=len(peaks), sharey=True)
    for axes, (title, sizes) in zip(panels, peaks.items(), strict=True):
        values = [size / MB for size in sizes.values()]
        bars = axes.barh(list(sizes), values, color=[ORANGE] + [BLUE] * (len(values) - 1))
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.set(xlabel="peak memory (MB)", xlim=(0, 1.25 * max(values)))
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    return whole_figure


@dataclass(frozen=True)
class Recipe:
    """The settings of one run of the small transformer. The defaults fit in LIMIT."""

    width: int = 64
    batch_size: int = 32
    adam: bool = True
    validation_graph: bool = False
    short_sentences: bool = False
    truncate: bool = False
    logs: bool = False  # Whether each step computes a second loss, for the log.
    leak: bool = False


# Cause: (the broken run, the settings that fix it, the fix in words).
CAUSES: dict[str, tuple[Recipe, dict, str]] = {
    "the weights": (Recipe(width=288, batch_size=4), {"width": 96}, "a narrower model"),
    "the activations": (Recipe(batch_size=96), {"batch_size": 32}, "a third of the batch"),
    "the optimizer state": (Recipe(width=160, batch_size=4), {"adam": False}, "plain SGD"),
    "validation with a graph": (
        Recipe(validation_graph=True),
        {"validation_graph": False},
        "`torch.no_grad()`",
    ),
    "one long example": (
        Recipe(batch_size=72, short_sentences=True),
        {"truncate": True},
        "a limit on the length",
    ),
    "a leak": (Recipe(batch_size=12, logs=True, leak=True), {"leak": False}, "`.item()`"),
}


def _batch(recipe: Recipe, long: bool = False) -> Tensor:
    if not recipe.short_sentences:
        return language.sentences(range(1000, 1000 + recipe.batch_size))
    numbers = [*range(11, 10 + recipe.batch_size), language.LARGEST if long else 10]
    tokens = language.sentences(numbers)
    return tokens if long and not recipe.truncate else tokens[:, :SHORT_LENGTH]


@cache
def run(recipe: Recipe, seed: int = 0) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Returns each operation's place among the STAGES, the bytes in use, and where LIMIT is hit."""
    with seeded(seed), Meter() as meter:
        model = language.Transformer(width=recipe.width)
        optimizer_type = torch.optim.Adam if recipe.adam else torch.optim.SGD
        optimizer = optimizer_type(model.parameters(), lr=0.001)
        ends = [0, meter.operations]
        peaks = {"while the model loads": meter.peak}  # The peak so far, as each phase ends.
        total: Tensor | float = 0.0
        for step in range(1, STEPS + 1):
            if meter.peak > LIMIT:
                break  # Nothing after the failure is drawn.
            optimizer.zero_grad()
            tokens = _batch(recipe, long=step == LONG_STEP)
            loss = language.next_token_loss(model, tokens)
            peaks[f"in the forward pass of step {step}"] = meter.peak
            loss.backward()
            peaks[f"in the backward pass of step {step}"] = meter.peak
            optimizer.step()
            peaks[f"in the update of step {step}"] = meter.peak
            if recipe.logs:
                logged = language.next_token_loss(model, tokens)
                total = total + (logged if recipe.leak else logged.item())
                del logged
                peaks[f"while step {step} is logged"] = meter.peak
            ends.append(meter.operations)
        with torch.set_grad_enabled(recipe.validation_graph):
            for _ in range(VALIDATION_BATCHES if meter.peak <= LIMIT else 0):
                # The last batch's loss, and so its graph, lives until this line has finished.
                loss = language.next_token_loss(model, _batch(recipe))
        peaks["in validation"] = meter.peak
        ends.append(meter.operations)
    failure = next((phase for phase, peak in peaks.items() if peak > LIMIT), None)
    return _spread_evenly(ends), meter.history(), failure


def draw(cause: str, fixed: bool) -> tuple[Axes, str]:
    """Plots the memory of the broken or the fixed run, as far as it gets within LIMIT."""
    broken, settings, fix = CAUSES[cause]
    time, used, failure = run(replace(broken, **settings) if fixed else broken)
    last = int((used > LIMIT).argmax()) if failure else len(used) - 1
    kept = _local_peaks(time[: last + 1], used[: last + 1])
    axes = figure("training step", "memory (MB)", cause.capitalize() + (", fixed" if fixed else ""))
    axes.plot(time[kept], used[kept].clip(max=LIMIT) / MB, linewidth=1.4, label="in use")
    axes.axhline(LIMIT / MB, color="black", linewidth=0.9, linestyle=":", label="limit")
    axes.set_xticks(np.arange(len(STAGES)) + 0.5, STAGES)
    axes.set(xlim=(0, len(STAGES)), ylim=(0, 1.1 * LIMIT / MB))
    if failure:
        cross: dict = {"color": ORANGE, "marker": "X", "markersize": 10, "linestyle": "none"}
        axes.plot(time[last], LIMIT / MB, label="out of memory", **cross)
        caption = f"The memory runs out {failure}."
    else:
        caption = f"With {fix}, the run fits. Its peak is {used.max() / MB:.1f} MB."
    legend(axes)
    return axes, caption


def explorer() -> None:
    """Shows the demo."""
    explore(
        draw,
        cause=Control("Cause", list(CAUSES), start="one long example"),
        fixed=Control("Apply the fix", [False, True]),
    )
