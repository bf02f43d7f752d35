"""What can be checked of the chapters' code cells without building the site."""

import re
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pytest

from project import ROOT, notebook_pages, stem, text_of
from teachsafe.publish import notebooks

CHAPTERS = [page for page in notebook_pages() if page.suffix == ".md"]
COLUMN_WIDTH = 79


@pytest.mark.parametrize("source", CHAPTERS, ids=stem)
def test_cells_pass_ruff(source):
    """ruff does not read the cells of a Markdown notebook, so they are handed to it."""
    notebook = notebooks.read(ROOT / source)
    command = [sys.executable, "-m", "ruff", "check", "--stdin-filename", f"{source.stem}.ipynb"]
    text = nbformat.writes(notebook)
    done = subprocess.run(command, input=text, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("source", CHAPTERS, ids=stem)
def test_visible_cells_fit_the_column(source):
    for cell in notebooks.read(ROOT / source).cells:
        hidden = {"remove-cell", "remove-input"} & set(cell.metadata.get("tags", []))
        if cell.cell_type == "code" and not hidden:
            assert [line for line in cell.source.splitlines() if len(line) > COLUMN_WIDTH] == []


@pytest.mark.parametrize("chapter", ["08-reproducibility", "09-slow-training"])
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_worker_cells_say_that_they_skip_where_workers_are_not_forked(chapter, method, capsys):
    cells = re.findall(r"ipython3\n(?::.*?\n)?(.*?)```", text_of(f"book/{chapter}.md"), re.S)
    (cell,) = [each for each in cells if "get_start_method" in each]
    # With no loader in reach, any attempt to start a worker would raise.
    exec(cell, {"multiprocessing": SimpleNamespace(get_start_method=lambda: method)})
    assert capsys.readouterr().out.startswith("Skipped")
