"""Finds the checkpoint files under the paths that were given."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from teachsafe.core.errors import InputError

CHECKPOINT_NAME = re.compile(r".*\.(pt|pth|pth\.tar|ckpt|safetensors)|pytorch_model.*\.bin", re.I)


def find_checkpoints(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Returns these files and the checkpoints under these folders, each once, oldest first."""
    unique = {os.path.abspath(file): file for path in paths for file in _files(Path(path))}
    return sorted(unique.values(), key=_age)


def _files(path: Path) -> list[Path]:
    path = Path(os.path.expanduser(path))
    if not os.path.lexists(path):
        raise InputError(f"cannot find {path}; give a checkpoint or a folder of them.")
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    unlisted: list[OSError] = []
    for folder, inner, names in os.walk(path, onerror=unlisted.append):
        # Python environments have .pth files of their own, and macOS leaves ._last.pt behind.
        inner[:] = [name for name in inner if name[0] != "." and name != "site-packages"]
        names = [name for name in names if name[0] != "." and CHECKPOINT_NAME.fullmatch(name)]
        files += [Path(folder, name) for name in names]
    files += [Path(error.filename) for error in unlisted]  # They will be reported as unreadable.
    if not files:
        raise InputError(
            f"{path} holds no .pt, .pth, .ckpt or .safetensors file; "
            "give another folder, or name the files themselves."
        )
    return files


def _age(path: Path) -> tuple[int, str]:
    """Files of the same time go by name, with epoch9 before epoch10."""
    modified = path.stat().st_mtime_ns if os.path.exists(path) else 0
    return modified, re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
