"""The page "Bring your own run": a sample log, Colab's upload, and the report."""

import csv
import tempfile
from pathlib import Path

import torch
from torch import nn

from teachsafe.core.errors import InputError
from teachsafe.core.templates import render_html
from teachsafe.lab.data import dataset, standardize
from teachsafe.lab.host import display_html
from teachsafe.lab.log_plot import draw_log
from teachsafe.lab.models import mlp, seeded, update
from teachsafe.lab.plots import show
from teachsafe.toolkit.diagnose import as_text, diagnose_log, paragraphs, read_log

# The run behind the sample log.
EXAMPLES = 150
RANDOM_LABELS = 30
BATCH_SIZE = 32
STEPS = 400
VALIDATE_EVERY = 20


def sample_log(seed: int = 0) -> Path:
    """Writes the log of a run that overfits, as Lightning would, and returns its path."""
    with seeded(seed):
        lines = _train_on_noisy_labels()
    path = Path(tempfile.mkdtemp()) / "metrics.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, fieldnames=["step", "train_loss", "val_loss"])
        writer.writeheader()
        writer.writerows(lines)
    return path


def _train_on_noisy_labels() -> list[dict[str, float]]:
    """Returns the lines of the log. A validation loss has a line to itself."""
    pixels, y = dataset("digits")
    X = standardize(pixels)
    training, held_out = torch.randperm(len(X)).tensor_split([EXAMPLES])
    y[training[:RANDOM_LABELS]] = torch.randint(10, (RANDOM_LABELS,))
    model = mlp(64, 64, 10)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    lines = []
    for step in range(STEPS):
        batch = training[torch.randint(EXAMPLES, (BATCH_SIZE,))]
        loss = nn.functional.cross_entropy(model(X[batch]), y[batch])
        update(optimizer, loss)
        lines.append({"step": step, "train_loss": loss.item()})
        if (step + 1) % VALIDATE_EVERY == 0:
            loss = nn.functional.cross_entropy(model(X[held_out]), y[held_out])
            lines.append({"step": step, "val_loss": loss.item()})
    return lines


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
    """Shows what `teachsafe diagnose` prints and draws. The other arguments name columns."""
    if not Path(path).expanduser().exists():
        raise InputError(f"there is no file {path}; check the path, or upload the file.")
    log = read_log(Path(path).expanduser(), train, validation, step)
    diagnosis = diagnose_log(log)
    show(draw_log(log, diagnosis.shape), f"Loss curves. {diagnosis.summary}")
    parts = paragraphs(diagnosis, log)
    html = render_html("lab/demos/templates/report.html.jinja", paragraphs=parts)
    display_html(html, as_text(parts))
