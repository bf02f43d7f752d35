"""What is worth mentioning about a finite run, whatever its pattern."""

from teachsafe.toolkit.diagnose.rules.run import FEWEST_VALIDATIONS, Run

SPIKE_OVER_NEIGHBOURS = 5  # A lower value is within the range of hard batches.
SPIKE_OVER_FIRST = 2  # Near 0, a large factor over the neighbours is still a small loss.


def remarks(run: Run) -> list[str]:
    """Returns sentences to add to the evidence."""
    return [*_spike(run), *_negative_loss(run), *_too_few_validations(run), *_skipped_steps(run)]


def _spike(run: Run) -> list[str]:
    train, spike = run.train, run.train.peak()
    stands_out = spike.clearly_above(train.level_at(spike.step), SPIKE_OVER_NEIGHBOURS)
    if stands_out and spike.clearly_above(train.first, SPIKE_OVER_FIRST):
        return [f"The highest single value is {run.format_level(spike)}."]
    return []


def _negative_loss(run: Run) -> list[str]:
    if run.train.curve.values.min() >= 0:
        return []
    return [
        "The loss goes below zero. A log-density can; a cross-entropy with valid targets cannot."
    ]


def _too_few_validations(run: Run) -> list[str]:
    if run.validation and run.validation.count >= FEWEST_VALIDATIONS:
        return []
    return [
        f"Overfitting would not show: that needs {FEWEST_VALIDATIONS} or more validation losses."
    ]


def _skipped_steps(run: Run) -> list[str]:
    return [
        f"{norm.name} is not finite in {skipped} of {len(norm)} rows. "
        "Under mixed precision a few such steps are normal, and are skipped."
        for norm in run.log.gradient_norms
        if (skipped := len(norm) - len(norm.finite()))
    ]
