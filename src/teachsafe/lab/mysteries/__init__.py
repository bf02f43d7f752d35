"""The scripts, the data and the measurements of the assignment "Mystery runs".

scripts   the six broken training scripts
starters  each script as its answer cell starts, and whether a learner has changed it
tasks     makes up each mystery's data
scoring   runs a script and measures its error, for the learner and for the checks
practice  what the notebook calls
"""

from teachsafe.lab.mysteries.practice import practice_data, print_script, try_out

__all__ = ["practice_data", "print_script", "try_out"]
