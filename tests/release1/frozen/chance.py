import math
import random

from teachsafe.checks.model import Case, Mistake, Question
from teachsafe.toolkit.links import Section


def cases(seed):
    sizes = [2, *random.Random(seed).sample(range(3, 1000), 3)]
    return [Case("values", {"classes": n}, f"chance_loss({n})", secret=math.log(n)) for n in sizes]


def observe(answer, inputs):
    return float(answer(inputs["classes"]))


def judge(case, seen):
    if math.isclose(seen, case.secret, rel_tol=1e-6):
        return None
    if math.isclose(seen, case.secret / math.log(2), rel_tol=1e-6):
        return Mistake("bits", "That is in bits. PyTorch uses the natural logarithm.")
    return Mistake("wrong", "That is not it.", yours=f"{seen:.3f}", expected=f"{case.secret:.3f}")


HINTS = ("What probability does each class get?", "The loss is its negative logarithm.")
QUESTIONS = (Question("chance_loss", {"values": 2}, cases, observe, judge, HINTS, Section(1)),)
