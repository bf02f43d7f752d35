"""What every student in one run is measured by."""

import pickle

from teachsafe.checks import engine
from teachsafe.grading.marking.card import Card
from teachsafe.grading.sandbox.launcher import Sandbox


class Exam:
    """An assignment's questions and cases for one seed, and the sandbox to run them in."""

    def __init__(self, sandbox: Sandbox, seed: int, timeout: float) -> None:
        self.sandbox, self.seed, self.timeout = sandbox, seed, timeout
        self.card = Card()
        self.questions = engine.questions_of(sandbox.assignment)
        self.cases = {each.id: engine.draw(each, seed, sandbox.gpus) for each in self.questions}
        # The only part of the cases that enters a student's process.
        self.inputs = {
            name: pickle.dumps([case.inputs for case in cases])
            for name, cases in self.cases.items()
        }
