"""The exercise of chapters 1 and 2: read a list of losses.

first_bad_step.py  find the first loss that is not finite
name_break.py      name one of chapter 1's breaks from its curve alone
real_runs.py       draws runs that look as chapter 1 says, both fresh ones and edge runs
loss_lists.py      shows a list of losses to an answer, and in a report
"""

from teachsafe.checks.assignments.read_curves import first_bad_step, name_break

QUESTIONS = (first_bad_step.QUESTION, name_break.QUESTION)

# Learners look at runs of their own, which load the digits and build an optimizer.
SLOW_IMPORTS = ("sklearn.datasets", "torch._dynamo")
