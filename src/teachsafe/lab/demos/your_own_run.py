"""The page "Bring your own run": a sample log, Colab's upload, and the report."""

import csv
import tempfile
from html import escape
from pathlib import Path

import torch
from torch import nn

from teachsafe.core.errors import InputError
from teachsafe.lab.data import dataset, standardize
from teachsafe.lab.host import display_html
from teachsafe.lab.log_plot import draw_log
from teachsafe.lab.plots import show
from teachsafe.toolkit.diagnose import as_text, diagnose_log, paragraphs, read_log


def sample_log(seed: int = 0) -> Path:
    """Trains on 150 digits, a fifth of them relabelled at random, and logs as Lightning does."""
    pixels, digit = dataset("digits")
    X, y = standardize(pixels), digit.clone()
    path = Path(tempfile.mkdtemp()) / "metrics.csv"
    with torch.random.fork_rng(devices=[]), path.open("w", encoding="utf-8", newline="") as file:
        torch.default_generator.manual_seed(seed)
        rows, held_out = torch.randperm(len(X)).tensor_split([150])
        y[rows[:30]] = torch.randint(10, (30,))
        model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
        optimizer = torch.optim.Adam(model.parameters(), 0.003)
        writer = csv.writer(file)
        writer.writerow(["step", "train_loss", "val_loss"])
        for step in range(400):
            batch = rows[torch.randint(len(rows), (32,))]
            loss = nn.functional.cross_entropy(model(X[batch]), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            writer.writerow([step, loss.item(), ""])
            if step % 20 == 19:
                loss = nn.functional.cross_entropy(model(X[held_out]), y[held_out])
                writer.writerow([step, "", loss.item()])
    return path


def upload() -> Path:
    """Asks for one file in Colab, and waits for it."""
    try:
        from google.colab import files
    except ImportError:
        raise InputError("uploading works only in Colab; set LOG to the file's path.") from None
    uploaded = files.upload()
    if len(uploaded) != 1:
        raise InputError(f"{len(uploaded)} files arrived; run the cell again and choose one.")
    # Colab renames its own copy if the name is taken, so that name may be an older upload.
    ((name, content),) = uploaded.items()
    path = Path(tempfile.mkdtemp()) / Path(name).name
    path.write_bytes(content)
    return path


def report(
    path: str | Path,
    train: str | None = None,
    validation: str | None = None,
    step: str | None = None,
) -> None:
    """What `teachsafe diagnose` prints and draws."""
    if not Path(path).expanduser().exists():
        raise InputError(f"there is no file {path}; check the path, or upload the file.")
    log = read_log(Path(path).expanduser(), train, validation, step)
    diagnosis = diagnose_log(log)
    show(draw_log(log, diagnosis.shape), f"Loss curves. {diagnosis.summary}")
    parts = paragraphs(diagnosis, log)
    html = "".join(
        f"<p><strong>{escape(line)}</strong></p>"
        + f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>" * bool(items)
        for line, items in parts.items()
    )
    style = "max-width: 46em; padding-left: 1em; border-left: 4px solid #888; text-align: left"
    display_html(f'<div style="{style}">{html}</div>', as_text(parts))
