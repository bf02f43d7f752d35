"""Names the shape of a loss curve."""

from teachsafe.toolkit.diagnose.curves import Curve, Log
from teachsafe.toolkit.diagnose.diagnosis import (
    Diagnosis,
    as_text,
    diagnose,
    diagnose_log,
    paragraphs,
)
from teachsafe.toolkit.diagnose.logs import read_log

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
