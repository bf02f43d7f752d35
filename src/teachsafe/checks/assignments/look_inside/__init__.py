"""The exercise of chapter 12: instruments that look inside a network and leave no trace.

layer_statistics.py       each layer's mean, signal and dead units, from hooks
probed_models.py          the small models that it measures, and their right statistics
repair_initialization.py  new starting weights, judged by the signal and the gradient
deep_networks.py          the networks that it repairs
range_test.py             a learning-rate range test that puts everything back
training_setups.py        the model, optimizer and loss that it is given, and a right sweep
snapshots.py              notes a model's and an optimizer's state, to see what an answer changed
"""

from teachsafe.checks.assignments.look_inside import (
    layer_statistics,
    range_test,
    repair_initialization,
)

QUESTIONS = (layer_statistics.QUESTION, repair_initialization.QUESTION, range_test.QUESTION)

SLOW_IMPORTS = ("torch._dynamo",)
