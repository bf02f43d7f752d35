"""The learner writes three tests. Each must pass the sound pipelines and catch the broken ones.

overfits_ten_rows.py, repeats_exactly.py, survives_degenerate_batches.py
              one question each: the pipelines that it tries, and its judge
recipes.py    describes a pipeline: a design, which shows, and a habit, which does not
designs.py    the data and the layers
pipelines.py, runs.py, losses.py
              what each habit does to `train`, to `step` and `predict`, and to the loss
batches.py    recognizes the degenerate batches
trials.py     one pipeline with the truth about it, and how several become a case
observing.py  runs a test on each pipeline of a case, and notes what it tried
judging.py    what the three judges share
"""

from teachsafe.checks.assignments.sanity_tests import (
    overfits_ten_rows,
    repeats_exactly,
    survives_degenerate_batches,
)

QUESTIONS = (
    overfits_ten_rows.QUESTION,
    repeats_exactly.QUESTION,
    survives_degenerate_batches.QUESTION,
)
