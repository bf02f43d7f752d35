"""The last exercise: a procedure that diagnoses runs whose code it cannot see.

find_cause.py  order measurements within a budget, and name the cause
"""

from teachsafe.checks.assignments.clinic import find_cause

QUESTIONS = (find_cause.QUESTION,)

# Learners look at practice patients, which load the digits and build an optimizer.
SLOW_IMPORTS = ("sklearn.datasets", "torch._dynamo")
