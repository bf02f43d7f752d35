"""The clinic: real runs with one hidden fault or none, on which a learner orders measurements.

Read in this order:

    scripts.py       a sound training script, drawn at random
    faults.py        the ways to break one
    training.py      runs a script
    measurements.py  what can be ordered, and its price
    causes.py        the causes, with their words in causes.toml, and the complaints
    signs.py         how each cause shows in a measurement
    patients.py      the kinds of patient, and which runs are fair to ask about

    game.py          the game, with debrief.py, templates/, clinic.js and clinic.css
    orders.py        what a procedure is given in the assignment
    practice.py      patients with known causes, for writing that procedure
"""

from teachsafe.lab.clinic.game import play
from teachsafe.lab.clinic.practice import compare, practice_patient

__all__ = ["compare", "play", "practice_patient"]
