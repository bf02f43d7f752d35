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

from teachsafe.lab.data import dataset
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.plots import BLUE, GREY, figure, number

ROWS = 128
PHASES = ["data", "forward", "backward", "update"]


@contextmanager
def quiet() -> Iterator[None]:
    """Hides the profiler's start and stop notices, which C++ writes past `sys.stderr`."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@cache
def _data_seconds(convert: bool) -> float:
    X = dataset("digits")[0][:ROWS] / 16
    source = X.tolist() if convert else X
    return min(timeit.repeat(lambda: torch.as_tensor(source), number=1, repeat=9))


@cache
def _step_seconds(batch_size: int, anomaly: bool) -> np.ndarray:
    """Forward, backward and update. The best of several, so that a busy moment does not count."""
    pixels, digit = dataset("digits")
    X, y = pixels[:batch_size] / 16, digit[:batch_size]
    with torch.random.fork_rng(devices=[]):
        model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    marks = []
    with torch.autograd.set_detect_anomaly(anomaly):
        for _ in range(21):
            start = time.perf_counter()
            loss = nn.functional.cross_entropy(model(X), y)
            forward = time.perf_counter()
            loss.backward()
            backward = time.perf_counter()
            optimizer.step()
            optimizer.zero_grad()
            marks.append([start, forward, backward, time.perf_counter()])
    return np.diff(marks).min(axis=0)


def milliseconds(anomaly: bool, batch_size: int, convert: bool) -> np.ndarray:
    """One epoch's time in each of the phases."""
    steps = ROWS // batch_size
    return 1000 * np.array([_data_seconds(convert), *steps * _step_seconds(batch_size, anomaly)])


def draw(anomaly: bool, batch_size: int, convert: bool) -> tuple[Axes, str]:
    times = milliseconds(anomaly, batch_size, convert)
    total, largest = times.sum(), int(times.argmax())
    plot = figure("milliseconds per epoch", "", f"One epoch: {number(total, 2)} ms", height=2.4)
    bars = plot.barh(PHASES, times, color=[BLUE if at == largest else GREY for at in range(4)])
    plot.bar_label(bars, [f"{each / total:.1%}" for each in times], padding=4)
    plot.set(xlim=(0, 1.2 * times.max()), ylim=(3.6, -0.6))
    plot.grid(False)
    speed = milliseconds(True, 1, True).sum() / total
    how = "The slow script" if speed == 1 else f"{speed:.{1 if speed < 10 else 0}f} times the speed"
    return plot, (
        f"{how}, in {ROWS // batch_size} steps. The largest part is {PHASES[largest]}. "
        f"Removing the data phase altogether would save {times[0] / total:.1%}."
    )


def explorer() -> None:
    explore(
        draw,
        anomaly=Control("Anomaly detection", [False, True], start=True),
        batch_size=Control("Batch size", [1, 8, 64]),
        convert=Control("Convert lists each epoch", [False, True], start=True),
    )
