"""The capstone: six broken training scripts to repair, and their causes to name."""

from functools import partial

from teachsafe.checks.assignments.mystery_runs import causes, mistakes, repairs
from teachsafe.checks.model import Question

# Each hint is an experiment to run. None names a cause: that is a question of its own.
FLAT = (
    "The curve cannot tell this mystery from its neighbour. List what keeps a loss at chance, "
    "and for each suspect one measurement that would clear it."
)
HINTS = {
    1: (
        "Print the first five losses. How does the very first compare with the loss at chance?",
        "No update has happened when the first loss is computed. Which suspects does that clear? "
        "Divide the rate by ten and see whether that loss changes.",
        "Print the first batch, with the smallest and largest value of each column and of the "
        "targets. Whatever you then change, `predict` needs it too.",
    ),
    2: (
        FLAT,
        "Try ten times the rate. Then try to overfit ten rows in a few hundred steps: a sound "
        "model of this size takes their loss very near zero.",
        "Go through the model one layer at a time. For each, print the spread of its output, the "
        "size of its gradient, and how far one step moves its weights.",
    ),
    3: (
        FLAT,
        "Try to overfit ten rows. If that fails although the layers look well, make the script "
        "smaller: take away one extra at a time until it learns.",
        "Print the first batch exactly as the loss gets it. Can you find its first row, and that "
        "row's target, in `X` and `y`?",
    ),
    4: (
        "The loss falls a long way, but where does it stop? Compare that with the baseline.",
        "Print ten predictions beside their targets. What has the model learnt to say, and for "
        "what loss would that be the best answer?",
        "Work out the loss of three rows by hand. Then give the same rows to the script's loss, "
        "and print every tensor on the way.",
    ),
    5: (
        "Find the first bad step. Was the loss growing before it? Does the step move when you "
        "change the rate?",
        "Stop at that step and keep the batch. Which of its rows give a bad output, and what do "
        "they have in common?",
        "Chapter 2's `find_nonfinite` names the first bad operation. Make that operation right "
        "for those rows: the model still has to learn from them.",
    ),
    6: (
        "The curve is healthy, so look after the loop. Is `predict` right on the training rows?",
        "Join all the requests with `torch.cat` and predict them in one call. Is the error the "
        "same as when they come one request at a time?",
        "Take one row and send it twice, in different company. Follow it through `predict` to "
        "the first tensor that differs.",
    ),
}

SLOW_IMPORTS = ("torch._dynamo",)  # The first optimizer that is built imports it.

QUESTIONS = (
    *(
        Question(
            id=f"mystery_{mystery}",
            points={repairs.ASPECT: 5.0},
            cases=partial(repairs.cases, mystery),
            observe=repairs.observe,
            judge=repairs.judge,
            explain_error=repairs.explain_error,
            hints=hints,
            section=mistakes.ONE_THING,
            off_limits=("practice_data",),
        )
        for mystery, hints in HINTS.items()
    ),
    Question(
        id="causes",
        points=dict.fromkeys(causes.NEEDED, 4.0),
        cases=causes.cases,
        observe=causes.observe,
        judge=causes.judge,
        hints=(
            "Repair first. The smallest change that makes a script pass points at its cause.",
            "If you changed several things, undo them one at a time until the symptom returns.",
            "Name the fault, not what followed from it. For each answer, find a measurement on "
            "the broken script that the next most likely cause could not explain.",
        ),
        section=mistakes.ONE_THING,
    ),
)
