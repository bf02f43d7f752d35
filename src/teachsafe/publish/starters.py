"""Lets an answer cell start as given code, where nbgrader would put its stub."""

import pkgutil
from typing import Any

from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import ClearSolutions, NbGraderPreprocessor


class InsertStarters(NbGraderPreprocessor):
    """Fills each cell whose metadata has `"teachsafe": {"starter": "module:function"}`.

    That function takes the cell's nbgrader id, and returns the cell's source.
    """

    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, index: int
    ) -> tuple[NotebookNode, Any]:
        if function := cell.metadata.pop("teachsafe", {}).get("starter"):
            cell.source = pkgutil.resolve_name(function)(cell.metadata.nbgrader.grade_id)
        return cell, resources


def release_steps() -> list[type]:
    """Returns nbgrader's own steps, with the starters put in before it computes its checksums."""
    steps = list(GenerateAssignment.preprocessors.default())
    steps.insert(steps.index(ClearSolutions) + 1, InsertStarters)
    return steps
