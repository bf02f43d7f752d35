"""The exercise of chapters 15 to 18: four parts of a fine-tuning script.

first_leak.py          a test that catches a model that sees the future
next_token_labels.py   labels for padded sequences whose padding is the end token
accumulated_step.py    one update from several micro-batches, equal to that of one large batch
accumulation_calls.py  runs that step, and notes the gradient, the updates and the graphs held
checkpointer.py        a class that saves a run and resumes it, exact to the bit
resumed_runs.py        trains, saves and resumes with that class
language_models.py     tiny next-token models, sound and leaky
generators.py          seeds the global random generators for a while
"""

from teachsafe.checks.assignments.fine_tune import (
    accumulated_step,
    checkpointer,
    first_leak,
    next_token_labels,
)

QUESTIONS = (
    first_leak.QUESTION,
    next_token_labels.QUESTION,
    accumulated_step.QUESTION,
    checkpointer.QUESTION,
)

SLOW_IMPORTS = ("torch._dynamo",)
