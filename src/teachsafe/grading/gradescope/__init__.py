"""Grading on Gradescope.

autograder.py   packs the zip that the instructor uploads, with the scripts in templates/
run.py          what those scripts run there, once for each submission
"""
