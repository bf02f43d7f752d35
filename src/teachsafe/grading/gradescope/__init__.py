"""Grading on Gradescope. docs/gradescope.md says how to use it.

autograder.py   packs the zip that the instructor uploads, with the scripts in templates/
trial.py        what `setup.sh` runs there, once: it grades the blank notebook
run.py          what `run_autograder` runs there, once for each submission
"""
