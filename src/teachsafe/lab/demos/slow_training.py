"""Chapter 9's demo: where an epoch's time goes, measured on the machine that draws it."""

import os
import time
import timeit
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import nn

from teachsafe.lab.data import digit_images
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.models import mlp, seeded
from teachsafe.lab.plots import BLUE, GREY, figure, number

ROWS = 128
PHASES = ["data", "forward", "backward", "update"]
# Each time is the best of this many, so that a busy moment does not count.
DATA_TIMINGS = 9
STEP_TIMINGS = 21
STDERR = 2  # Its file descriptor.


@contextmanager
def quiet() -> Iterator[None]:
    """Hides the profiler's start and stop notices, which C++ writes past `sys.stderr`."""
    saved = os.dup(STDERR)
    try:
        with open(os.devnull, "wb") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), STDERR)
            yield
    finally:
        os.dup2(saved, STDERR)
        os.close(saved)


@cache
def _data_seconds(convert: bool) -> float:
    X = digit_images()[0][:ROWS]
    source = X.tolist() if convert else X
    return min(timeit.repeat(lambda: torch.as_tensor(source), number=1, repeat=DATA_TIMINGS))


@cache
def _step_seconds(batch_size: int, anomaly: bool) -> np.ndarray:
    """Times one step's forward pass, backward pass and update."""
    pixels, digit = digit_images()
    X, y = pixels[:batch_size], digit[:batch_size]
    with seeded(0):
        model = mlp(64, 32, 10)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    clock_readings = []
    with torch.autograd.set_detect_anomaly(anomaly):
        for _ in range(STEP_TIMINGS):
            start = time.perf_counter()
            loss = nn.functional.cross_entropy(model(X), y)
            forward = time.perf_counter()
            loss.backward()
            backward = time.perf_counter()
            optimizer.step()
            optimizer.zero_grad()
            clock_readings.append([start, forward, backward, time.perf_counter()])
    return np.diff(clock_readings).min(axis=0)


def milliseconds(anomaly: bool, batch_size: int, convert: bool) -> np.ndarray:
    """Returns one epoch's time in each of the phases."""
    steps = ROWS // batch_size
    return 1000 * np.array([_data_seconds(convert), *steps * _step_seconds(batch_size, anomaly)])


def draw(anomaly: bool, batch_size: int, convert: bool) -> tuple[Axes, str]:
    """Plots a bar for each phase's share of an epoch."""
    times = milliseconds(anomaly, batch_size, convert)
    total, largest = times.sum(), int(times.argmax())
    plot = figure("milliseconds per epoch", "", f"One epoch: {number(total, 2)} ms", height=2.4)
    colours = [BLUE if phase == PHASES[largest] else GREY for phase in PHASES]
    bars = plot.barh(PHASES, times, color=colours)
    plot.bar_label(bars, [f"{each / total:.1%}" for each in times], padding=4)
    plot.set(xlim=(0, 1.2 * times.max()), ylim=(3.6, -0.6))
    plot.grid(False)
    slow_script = milliseconds(anomaly=True, batch_size=1, convert=True).sum()
    return plot, (
        f"{_describe_speed(slow_script / total)}, in {ROWS // batch_size} steps. "
        f"The largest part is {PHASES[largest]}. "
        f"Removing the data phase altogether would save {times[0] / total:.1%}."
    )


def _describe_speed(speed_up: float) -> str:
    if speed_up == 1:
        return "The slow script"
    decimals = 1 if speed_up < 10 else 0
    return f"{speed_up:.{decimals}f} times the speed"


def explorer() -> None:
    """Shows the demo."""
    explore(
        draw,
        anomaly=Control("Anomaly detection", [False, True], start=True),
        batch_size=Control("Batch size", [1, 8, 64]),
        convert=Control("Convert lists each epoch", [False, True], start=True),
    )
