"""Six broken training scripts, which are in lab/mysteries/ with their data and pass marks.

mysteries.py  repair each script: six questions of one pattern
faults.py     looks for each planted fault in a running script. Reading it spoils all six.
requests.py   sends `predict` single rows, and the same rows in different company
causes.py     name each cause. Reading it spoils all six, too.
"""

from teachsafe.checks.assignments.mystery_runs import causes, mysteries

QUESTIONS = (*mysteries.QUESTIONS, causes.QUESTION)

SLOW_IMPORTS = ("torch._dynamo",)  # The first optimizer that is built imports it.
