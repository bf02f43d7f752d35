"""The exercise of chapters 6 and 7: from a finished run to production.

early_stopping.py      stop in time, and end with the best epoch's model
preprocessor.py        a class that encodes a table, and is saved with its model
preprocessor_calls.py  fits, uses, saves and loads that class
encoded_tables.py      the right encoding of a table, and how to compare a result with it
"""

from teachsafe.checks.assignments.ship_it import early_stopping, preprocessor

QUESTIONS = (early_stopping.QUESTION, preprocessor.QUESTION)

SLOW_IMPORTS = ("pandas",)
