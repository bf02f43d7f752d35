"""Gives each notebook a /tmp and a /content of its own, inside its scratch folder.

Saving to "/tmp/best.pt" is right in Colab. Here the real /tmp is out of reach, and PyTorch opens
files from C++, where no Python hook sees them. So the paths are changed in the notebook's code.
This is a convenience and no protection: a path that it misses is denied like any other.
"""

import ast
import os
from pathlib import Path

TEMPORARY, WORKING = "/tmp", "/content"
DRIVE = "/content/drive"  # A student's Google Drive was not handed in, so it must not seem to be.


class ColabPaths:
    """Translates between Colab's two folders and their places in one scratch folder."""

    def __init__(self, scratch: Path) -> None:
        # Hidden, so that a notebook can still make a folder named tmp where it works.
        self.temporary = scratch / ".tmp"
        self._places = {TEMPORARY: self.temporary.as_posix(), WORKING: scratch.as_posix()}

    def parse(self, source: str) -> ast.Module:
        """Parses a cell, with each string that begins such a path pointed into the scratch."""
        tree = ast.parse(source)
        if any(folder in source for folder in self._places):
            continuations = {part for node in ast.walk(tree) for part in _later_parts(node)}
            for node in ast.walk(tree):
                if not isinstance(node, ast.Constant) or node in continuations:
                    continue
                if isinstance(node.value, str):
                    node.value = self._redirected(node.value)
        return tree

    def as_in_colab(self, text: str) -> str:
        """Changes the paths back, so that an error names the file that the student named."""
        for folder, place in self._places.items():
            text = text.replace(place, folder)
        return text

    def _redirected(self, path: str) -> str:
        folder, first = "/".join(path.split("/")[:2]), "/".join(path.split("/")[:3])
        if folder not in self._places or first == DRIVE:
            return path
        # A folder that is really there is somebody's. Reaching into it must fail, and say so.
        if first.rstrip("/") != folder and os.path.isdir(first):
            return path
        return self._places[folder] + path.removeprefix(folder)


def _later_parts(node: ast.AST) -> list[ast.expr]:
    """The pieces that go on from another, as in `home + "/tmp"` and `f"{home}/tmp"`."""
    if isinstance(node, ast.JoinedStr):
        return node.values[1:]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return [node.right, *getattr(node.right, "values", [])]
    if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
        return [node.value, *getattr(node.value, "values", [])]
    return []
