"""The capstone: six broken training scripts. Their data and pass marks are in lab/mysteries/.

mysteries.py  repair each script: six questions of one pattern
causes.py     name each cause. Reading it spoils all six.
"""

from teachsafe.checks.assignments.mystery_runs import causes, mysteries

QUESTIONS = (*mysteries.QUESTIONS, causes.QUESTION)

SLOW_IMPORTS = ("torch._dynamo",)  # The first optimizer that is built imports it.
