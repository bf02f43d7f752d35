"""The exercise of chapter 4: keep a run's checkpoints free of NaN and Inf.

find_poison.py  find the bad tensors in nested state
safe_save.py    save so that no good file is ever lost
recover.py      restart from the first clean checkpoint
states.py       builds the checkpoints for the last two, and recognizes them again
file_events.py  watches how safe_save puts a file in place
"""

from teachsafe.checks.assignments.checkpoints import find_poison, recover, safe_save

QUESTIONS = (find_poison.QUESTION, safe_save.QUESTION, recover.QUESTION)
