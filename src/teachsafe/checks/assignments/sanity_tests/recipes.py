"""The description of a pipeline that travels to the student's process."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """All that it takes to build one pipeline."""

    design: str  # What shows: a key of `designs.DESIGNS`.
    habit: str  # What does not: runs.py, losses.py and pipelines.py act on it.
    data_seed: int
    needs: str = ""  # The degenerate batch that shows its fault.
    tensor: str = ""  # For a habit that touches one tensor: its key in `state_dict()`.
    value: float = 0.0  # For a habit that plants a NaN or an Inf: which.
