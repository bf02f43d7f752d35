"""The exercise of chapter 3: three functions that stay finite, forward and backward.

masked_mean.py, normalize.py, group_mean.py
              one question each: its calls, its right result and its well-known wrong ones
calls.py      one call of an answer, and how a report shows it
aspects.py    turns a question's calls into the cases of the five aspects
observing.py  makes a call, on the CPU or on a real or simulated GPU
judging.py    compares the call with the right result, and names the mistake
"""

from teachsafe.checks.assignments.safe_ops import group_mean, masked_mean, normalize

QUESTIONS = (masked_mean.QUESTION, normalize.QUESTION, group_mean.QUESTION)
USES_GPU = True
