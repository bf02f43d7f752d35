"""The data and the measurements of the assignment "Mystery runs".

The broken training scripts themselves are in that assignment's notebook.

    tasks     makes up each mystery's data
    scoring   runs a script and measures its error, for the learner and for the checks
    practice  what the notebook calls
"""

from teachsafe.lab.mysteries.practice import practice_data, try_out

__all__ = ["practice_data", "try_out"]
