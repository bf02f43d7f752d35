"""From a file to curves."""

from teachsafe.toolkit.diagnose.logs.reader import read_log
from teachsafe.toolkit.diagnose.logs.table import MAX_MEGABYTES

__all__ = ["MAX_MEGABYTES", "read_log"]
