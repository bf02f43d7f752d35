"""The causes, and the complaints that narrow them down before anything is ordered."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path

from teachsafe.core.links import Section
from teachsafe.lab.clinic.measurements import Result

HEALTHY = "healthy"
POOR_ACCURACY = 0.5
VALIDATION_GAP = 0.15  # Below the training accuracy.
GAP_IN_USE = 0.1  # Below the validation accuracy.


@dataclass(frozen=True)
class Cause:
    """One entry of causes.toml."""

    label: str
    story: str
    found: str
    repair: str
    section: Section
    not_found: str = ""


CAUSES = {
    name: Cause(**{**entry, "section": Section(**entry["section"])})
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}


@dataclass(frozen=True)
class Complaint:
    """What the run's owner says, and the causes that can lead to it."""

    words: str  # With placeholders for the accuracies.
    suspects: tuple[str, ...]


# These slow or stop learning, so they can end anywhere between guessing and a fair accuracy.
_FAULTS_OF_TRAINING = (
    "unscaled_feature",
    "sorted_batches",
    "softmax_before_loss",
    "frozen_layer",
    "no_zero_grad",
    "learning_rate_too_high",
    "learning_rate_too_low",
)
NOT_FINITE = Complaint(
    "My loss turned into NaN, and the model is useless.",
    ("empty_batch", "unscaled_feature", "no_zero_grad", "learning_rate_too_high"),
)
LEARNS_LITTLE = Complaint(
    "It hardly learns. It gets only {training_accuracy:.0%} of its own training examples right.",
    ("shuffled_labels", "dead_units", "vanishing_signal", *_FAULTS_OF_TRAINING),
)
FAILS_VALIDATION = Complaint(
    "It gets {training_accuracy:.0%} of the training examples right, but only "
    "{validation_accuracy:.0%} in validation.",
    ("too_few_examples", "shuffled_labels", "dropout_when_predicting", "preprocessing_differs"),
)
FAILS_IN_USE = Complaint(
    "It scored {validation_accuracy:.0%} in validation, so we shipped it. On new examples it "
    "gets {new_accuracy:.0%}.",
    ("leaked_feature", "dropout_when_predicting", "preprocessing_differs"),
)
UNSURE = Complaint(
    "It ends at {validation_accuracy:.0%} in validation. Is that all that I can expect, or is "
    "something wrong?",
    (HEALTHY, *_FAULTS_OF_TRAINING),
)


def complaint_about(curves: Result, shift: float = 0.0) -> Complaint:
    """Reads the curves alone, so a complaint gives nothing away. `shift` moves each threshold."""
    if not all(map(math.isfinite, curves["training_loss"])):
        return NOT_FINITE
    if curves["training_accuracy"] < POOR_ACCURACY + shift:
        return LEARNS_LITTLE
    if curves["training_accuracy"] - curves["validation_accuracy"] > VALIDATION_GAP - shift:
        return FAILS_VALIDATION
    if curves["validation_accuracy"] - curves["new_accuracy"] > GAP_IN_USE - shift:
        return FAILS_IN_USE
    return UNSURE
