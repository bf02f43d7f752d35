"""Chapter 14's pictures and demo: a rare class, and what two remedies do for it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from teachsafe.lab.architectures import SIDE, cnn
from teachsafe.lab.data import split_digit_images
from teachsafe.lab.explorer import Control, explore
from teachsafe.lab.models import seeded, update
from teachsafe.lab.plots import BLUE, GREY, WIDTH, figure

CLASSES = 10
TRAINING_EXAMPLES = 1000  # Of 1,797.
EPOCHS = 3
BATCH_SIZE = 50
LEARNING_RATE = 0.01
RARE_DIGIT = 8
RARE_COUNTS = [5, 20]
REMEDIES = ["none", "class weights", "logit adjustment"]

# No ink is transparent, so that the page shows through in either theme.
INK = LinearSegmentedColormap.from_list("ink", [to_rgba(BLUE, 0), to_rgba(BLUE, 1)])
PER_LINE = 5  # Images.
GAP = 3  # Pixels between two images.
TEXT_HEIGHT = 2.2  # Pixels for each line of a caption.
DARKEST_CELL = 0.55  # The opacity on which a count can still be read.


def split() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns training images and labels, then validation ones, in a fixed random order."""
    return split_digit_images(TRAINING_EXAMPLES)


def pictures(images: Tensor, captions: Sequence[str], title: str) -> Axes:
    """Draws the images five to a line, each in a frame under its caption."""
    caption_lines = 1 + max(caption.count("\n") for caption in captions)
    across, down = SIDE + GAP, SIDE + 1.5 + TEXT_HEIGHT * caption_lines
    width, height = PER_LINE * across, -(-len(images) // PER_LINE) * down
    sheet = Figure(figsize=(WIDTH, WIDTH * height / width + 0.35), layout="constrained")
    axes = sheet.add_subplot()
    for index, (image, caption) in enumerate(zip(images, captions, strict=True)):
        line, place = divmod(index, PER_LINE)
        left, bottom = place * across + GAP / 2, (line + 1) * down
        right, top = left + SIDE, bottom - SIDE
        pixels = image.reshape(SIDE, SIDE).numpy()
        extent = (left, right, bottom, top)
        axes.imshow(pixels, cmap=INK, vmin=0, vmax=1, interpolation="none", extent=extent)
        corners = [left, right, right, left], [top, top, bottom, bottom]
        axes.fill(*corners, fill=False, edgecolor=GREY, linewidth=0.5)
        axes.text(left + SIDE / 2, top - 0.4, caption, ha="center", va="bottom", fontsize=10)
    axes.set(xlim=(0, width), ylim=(height + 0.2, 0))
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set_axis_off()
    return axes


def confusion_plot(matrix: Tensor, title: str) -> Axes:
    """Draws a confusion matrix that has a row for each label. Counts of 0 are left blank."""
    axes = figure("the model's answer", "label", title, height=3.7)
    shares = matrix / matrix.sum(dim=1, keepdim=True).clamp(min=1)
    shades = (DARKEST_CELL * shares.sqrt()).numpy()  # The root keeps a few errors visible.
    axes.imshow(shades, cmap=INK, vmin=0, vmax=1, interpolation="none", aspect="auto")
    for label, answer in matrix.nonzero().tolist():
        axes.text(answer, label, str(int(matrix[label, answer])), ha="center", va="center")
    axes.set(xticks=range(len(matrix)), yticks=range(len(matrix)))
    axes.grid(visible=False)
    whole_figure: Any = axes.figure
    whole_figure.set_layout_engine(None)  # Fixed margins halve the time to draw a frame.
    whole_figure.subplots_adjust(left=0.09, right=0.99, bottom=0.13, top=0.92)
    return axes


@cache
def run(count: int, weighted: bool) -> tuple[Tensor, Tensor]:
    """Trains as chapter 14 does on `count` 8s. Returns validation logits and the class counts."""
    X, y, X_val, _ = split()
    is_rare = y == RARE_DIGIT
    keep = ~is_rare | (is_rare.cumsum(dim=0) <= count)
    counts = y[keep].bincount()
    loss_function = nn.CrossEntropyLoss(weight=1 / counts if weighted else None)
    model = cnn()
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)
    loader = DataLoader(TensorDataset(X[keep], y[keep]), batch_size=BATCH_SIZE, shuffle=True)
    with seeded(0):
        for _ in range(EPOCHS):
            for inputs, targets in loader:
                update(optimizer, loss_function(model(inputs), targets))
    with torch.no_grad():
        return model.eval()(X_val), counts


def confusion(count: int, remedy: str) -> Tensor:
    """Returns the confusion matrix of the validation examples."""
    logits, counts = run(count, remedy == "class weights")
    if remedy == "logit adjustment":
        logits = logits - counts.log()
    cells = CLASSES * split()[3] + logits.argmax(dim=1)
    return cells.bincount(minlength=CLASSES**2).reshape(CLASSES, CLASSES)


def draw(count: int, remedy: str) -> tuple[Axes, str]:
    """Plots the confusion matrix for this many training 8s and this remedy."""
    matrix = confusion(count, remedy)
    found, present = matrix[RARE_DIGIT, RARE_DIGIT], matrix[RARE_DIGIT].sum()
    false_alarms = matrix[:, RARE_DIGIT].sum() - found
    caption = (
        f"The model finds {found} of the {present} validation 8s, a recall of "
        f"{found / present:.0%}. It mistakes {false_alarms} of the other digits for an 8. "
        f"The accuracy is {matrix.trace() / matrix.sum():.0%}."
    )
    return confusion_plot(matrix, f"Trained on {count} eights, remedy: {remedy}"), caption


def explorer() -> None:
    """Shows the demo."""
    explore(
        draw,
        count=Control("8s in the training set", RARE_COUNTS, start=5),
        remedy=Control("Remedy", REMEDIES, start="logit adjustment"),
    )
