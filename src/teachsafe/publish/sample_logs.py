"""The log reader's samples. Each is trained during the build, and saved in another format."""

import json
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from teachsafe.lab.data import digits
from teachsafe.lab.demos import loss_curves, your_own_run
from teachsafe.lab.models import mlp, seeded, update
from teachsafe.toolkit.diagnose.plot import Line, plot_of
from teachsafe.toolkit.diagnose.report import report_on

LEARNING_RATES = [1e-12, 0.05, 100]
MOST_STEPS = 1000  # The run that overflows gets there long before.
STEPS_AFTER_NAN = 15
# A sample's button shows its curves in a picture of this size, with at most this many points.
WIDTH, HEIGHT, POINTS = 120, 40, 100


@dataclass(frozen=True)
class Sample:
    """A log, and what its button shows."""

    file: str
    title: str
    form: str
    curves: dict[str, str]  # From a line's label to the points of an SVG polyline.
    nan_at: float | None  # Across the picture.


def write_samples(folder: Path) -> list[Sample]:
    """Trains the runs, and writes their logs into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    table, printed, sweep = (folder / name for name in ("metrics.csv", "train.log", "sweep.jsonl"))
    shutil.move(your_own_run.sample_log(), table)
    printed.write_text(_printed_run_that_overflows(), encoding="utf-8")
    sweep.write_text(_sweep_of_learning_rates(), encoding="utf-8")
    return [
        _sample(table, "Noisy labels", "a CSV file"),
        _sample(printed, "A sudden NaN", "printed output"),
        _sample(sweep, "Three learning rates", "JSON Lines"),
    ]


def _printed_run_that_overflows() -> str:
    """Once the network is sure of an example, its sigmoid rounds to 1, and 0 * log(0) is NaN."""
    X, y = digits()
    with seeded(0):
        model = mlp(64, 32, 32, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    losses: list[float] = []
    while len(losses) < MOST_STEPS and sum(map(math.isnan, losses)) < STEPS_AFTER_NAN:
        p = torch.sigmoid(model(X))
        loss = -(y * p.log() + (1 - y) * (1 - p).log()).mean()
        update(optimizer, loss)
        losses.append(loss.item())
    return "".join(f"step {step} | loss {loss:.5f}\n" for step, loss in enumerate(losses))


def _sweep_of_learning_rates() -> str:
    return "".join(
        json.dumps({"run": f"lr={rate:g}", "step": step, "loss": loss}) + "\n"
        for rate in LEARNING_RATES
        for step, loss in enumerate(loss_curves.run(rate=rate))
    )


def _sample(path: Path, title: str, form: str) -> Sample:
    run = report_on(path).described
    plot = plot_of(run.log, run.diagnosis.shape)
    scale = np.log if plot.logarithmic else np.asarray
    values = scale(np.concatenate([line.values for line in plot.lines]))
    last_step = run.log.train.steps[-1]

    def points(line: Line) -> str:
        xs = WIDTH * np.array(line.steps) / last_step
        ys = np.interp(scale(line.values), [values.min(), values.max()], [HEIGHT, 0])
        every = math.ceil(len(xs) / POINTS)
        return " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(xs[::every], ys[::every], strict=True))

    nan_at = round(WIDTH * plot.marks[0].step / last_step) if plot.marks else None
    return Sample(path.name, title, form, {line.label: points(line) for line in plot.lines}, nan_at)
