"""`scan` finds NaN and Inf in checkpoints. It needs no PyTorch, and runs nothing from a file.

search.py    from paths to checkpoint files, oldest first
verdict.py   judges one file, by what the next four find in it
formats.py   opens PyTorch's two formats and safetensors
inert.py     reads a pickle without running it
contents.py  walks what the pickle held, and names each tensor
values.py    counts NaN and Inf in a tensor, a piece at a time
errors.py    `Unreadable`, which any of them may raise
results.py   `Scan`, and its report
"""

import os

from teachsafe.core.errors import InputError
from teachsafe.core.off_limits import refuse_if_off_limits
from teachsafe.toolkit.scan.results import ADVICE, NonFinite, Scan, ScannedFile
from teachsafe.toolkit.scan.search import find_checkpoints
from teachsafe.toolkit.scan.verdict import scan_file

__all__ = ["ADVICE", "NonFinite", "Scan", "ScannedFile", "scan"]


def scan(*paths: str | os.PathLike[str]) -> Scan:
    """Finds NaN and Inf in checkpoint files, and in those under folders. Runs no code from them.

    A file that cannot be read is reported as unreadable. A path that does not exist, or a folder
    without checkpoints, raises InputError.
    """
    refuse_if_off_limits("scan")
    if not paths or not all(isinstance(path, str | os.PathLike) and path != "" for path in paths):
        raise InputError('scan takes paths of files or folders, as in scan("last.pt", "runs").')
    results = [scan_file(file) for file in find_checkpoints(paths)]
    usable = [file.path for file, has_weights in results if has_weights and file.status == "clean"]
    return Scan(tuple(file for file, _ in results), usable[-1] if usable else None)
