import shutil

import nbformat
import pytest
from classroom import ROOT

from teachsafe.core.errors import InputError
from teachsafe.grading.notebooks.release import release


@pytest.mark.slow
def test_release_refuses_points_that_the_checks_do_not_give(tmp_path):
    shutil.copy(ROOT / "nbgrader_config.py", tmp_path)
    path = shutil.copytree(ROOT / "solutions/safe_ops", tmp_path / "solutions/safe_ops")
    notebook = nbformat.read(path / "safe_ops.ipynb", 4)
    next(
        each for each in notebook.cells if each.id == "test_normalize"
    ).metadata.nbgrader.points = 5
    nbformat.write(notebook, path / "safe_ops.ipynb")
    with pytest.raises(
        InputError, match="test_normalize has 5 points in solutions.* but 10 points"
    ):
        release(tmp_path)
    assert not (tmp_path / "exercises").exists()
