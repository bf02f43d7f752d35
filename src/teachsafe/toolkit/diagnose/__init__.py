"""`diagnose` names the shape of a loss curve, and says what to try next. It imports no torch.

logs/         from a file or a folder to a `Log` for each run
sequences.py  from lists, arrays or tensors to a `Log`
curves.py     `Curve` and `Log`, which is all that the rules know of a run
rules/        from a `Log` to a pattern, such as "relapses", with the evidence for it
advice.toml   for each pattern: its shape, such as "unstable", its causes and an experiment
advice.py     loads that file
diagnosis.py  joins the pattern and its advice in a `Diagnosis`, and writes its text
comparison.py finds where a run parts from a good one
report.py     the whole answer for a log: its runs, the worst of them, and the comparison
plot.py       what a picture of a run shows, whatever draws it
"""

from collections.abc import Iterable
from typing import Any

from teachsafe.core.off_limits import refuse_if_off_limits
from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.diagnosis import Diagnosis, as_text, diagnose_log, paragraphs
from teachsafe.toolkit.diagnose.logs import read_log
from teachsafe.toolkit.diagnose.sequences import log_from_sequences

__all__ = [
    "Curve",
    "Diagnosis",
    "Log",
    "as_text",
    "diagnose",
    "diagnose_log",
    "paragraphs",
    "read_log",
]


def diagnose(train: Iterable[Any], validation: Iterable[Any] | None = None) -> Diagnosis:
    """Names the shape of a run's losses, with the evidence, likely causes and what to try next.

    Each argument holds one loss per step or epoch: a list, an array or a tensor. None stands
    for "not logged". If the lengths differ, the shorter is spread evenly over the run.
    """
    refuse_if_off_limits("diagnose")
    return diagnose_log(log_from_sequences(train, validation))
