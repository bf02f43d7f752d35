"""From a log file to curves. `read_log` is the way in.

reader.py        the steps in order; read this first
files.py         from a path to text, and on to one of the two formats:
delimited.py     CSV and its relatives
json_records.py  JSON and JSON Lines
table.py         `Table`, which both formats give: named columns of cells
names.py         what a column holds, judged by its name
columns.py       which columns are the losses, and their cells as numbers
steps.py         which step each row belongs to
"""

from teachsafe.toolkit.diagnose.logs.files import MAX_MEGABYTES
from teachsafe.toolkit.diagnose.logs.reader import read_log

__all__ = ["MAX_MEGABYTES", "read_log"]
