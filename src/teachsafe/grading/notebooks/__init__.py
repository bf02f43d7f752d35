"""Reads a student's notebook, and plans which of its statements to run. Nothing is run here.

handout.py      the notebook as it was handed out, and the role of each cell
reader.py       a handed-in file as cells
magics.py       IPython's syntax as plain Python
statements.py   a cell as statements, with the names that each sets and uses
plan.py         the result: which statements run, and which cell answers each question
planner.py      `make_plan`, the entry point: lines the cells up with the handout
review.py       whether it is the right notebook, and what is odd about it
points.py       holds a notebook's points to those of the checks
release.py      makes the handouts from the solutions
"""
