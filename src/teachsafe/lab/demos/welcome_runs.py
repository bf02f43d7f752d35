"""The runs of the welcome page's gallery: one digit classifier, with another fault in each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from teachsafe.lab.data import split_digit_images, standardize
from teachsafe.lab.models import mlp, seeded, update

STEPS = 120
BATCH_SIZE = 64
TRAINING_IMAGES = 1200
VALIDATE_EVERY = 8  # Steps.
FAULTY_STEP = 72  # Where a fault that strikes once does so.
FEW_EXAMPLES = 40
CLASSES = 10


@dataclass
class Script:
    """Everything that a fault can change. The batches are indexed by step, then by example."""

    model: nn.Sequential
    images: Tensor
    labels: Tensor
    validation_images: Tensor
    validation_labels: Tensor
    learning_rate: float = 0.03
    learning_rate_growth: float = 1.0  # The factor from one step to the next.
    weight_decay: float = 1e-4
    maximize: bool = False
    loses_head_at: int | None = None  # The step of a resume that does not load the last layer.


@dataclass
class Run:
    """The loss of each training batch, and the validation loss after every few steps."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


Fault = Callable[[Script], Script]


def run(fault: Fault, seed: int = 0) -> Run:
    """Trains the sound script with this fault."""
    pixels, labels, validation_pixels, validation_labels = split_digit_images(TRAINING_IMAGES)
    images = standardize(pixels)
    validation = standardize(validation_pixels, like=pixels), validation_labels
    with seeded(seed):
        picks = torch.randint(TRAINING_IMAGES, (STEPS, BATCH_SIZE))
        sound = Script(mlp(64, 64, CLASSES), images[picks], labels[picks], *validation)
        return _train(fault(sound))


def _train(script: Script) -> Run:
    model, result = script.model, Run()
    optimizer = torch.optim.SGD(
        model.parameters(),
        lr=script.learning_rate,
        momentum=0.9,
        weight_decay=script.weight_decay,
        maximize=script.maximize,
    )
    for step, (images, labels) in enumerate(zip(script.images, script.labels, strict=True)):
        if step == script.loses_head_at:
            model[-1].load_state_dict(nn.Linear(64, CLASSES).state_dict())
        loss = nn.functional.cross_entropy(model(images), labels)
        update(optimizer, loss)
        optimizer.param_groups[0]["lr"] *= script.learning_rate_growth
        result.training.append(loss.item())
        if step % VALIDATE_EVERY == 0:
            with torch.no_grad():
                outputs = model(script.validation_images)
                loss = nn.functional.cross_entropy(outputs, script.validation_labels)
            result.validation.append(loss.item())
    return result


def no_fault(script: Script) -> Script:
    return script


def growing_learning_rate(script: Script) -> Script:
    return replace(script, learning_rate_growth=1.1, weight_decay=0.05)


def nan_training_pixel(script: Script) -> Script:
    script.images[FAULTY_STEP, 0, 0] = torch.nan
    return script


def nan_validation_pixel(script: Script) -> Script:
    script.validation_images[0, 0] = torch.nan
    return script


def wrong_sign(script: Script) -> Script:
    return replace(script, maximize=True, learning_rate=0.0016)


def mislabelled_batch(script: Script) -> Script:
    wrong = script.labels[FAULTY_STEP, : BATCH_SIZE // 2]
    wrong.copy_((wrong + 1) % CLASSES)
    return script


def sorted_examples(script: Script) -> Script:
    order = script.labels.flatten().argsort(stable=True).view(STEPS, BATCH_SIZE)
    images, labels = script.images.flatten(0, 1), script.labels.flatten()
    return replace(script, images=images[order], labels=labels[order], learning_rate=0.004)


def unrelated_labels(script: Script) -> Script:
    return replace(script, labels=torch.randint_like(script.labels, CLASSES))


def vanishing_learning_rate(script: Script) -> Script:
    return replace(script, learning_rate=0.13, learning_rate_growth=0.85)


def label_among_inputs(script: Script) -> Script:
    script.images[..., :CLASSES] = 30 * nn.functional.one_hot(script.labels, CLASSES)
    return script


def few_noisy_examples(script: Script) -> Script:
    images, labels = script.images[0, :FEW_EXAMPLES], script.labels[0, :FEW_EXAMPLES]
    labels[::3] = torch.randint_like(labels[::3], CLASSES)
    return replace(
        script,
        images=images.expand(STEPS, -1, -1),
        labels=labels.expand(STEPS, -1),
        learning_rate=0.1,
    )


def head_not_loaded(script: Script) -> Script:
    return replace(script, loses_head_at=FAULTY_STEP)
