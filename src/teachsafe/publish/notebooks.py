"""Turns a chapter or an exercise into a notebook that runs on its own."""

import ast
import hashlib
import re
from pathlib import Path

import nbformat
from myst_nb.core.read import read_myst_markdown_notebook
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from teachsafe import __version__
from teachsafe.checks import engine
from teachsafe.lab.quiz import ASKERS, seal
from teachsafe.publish.portable_links import portable_links
from teachsafe.publish.setup_cell import setup_source

SETUP_ID = "teachsafe-setup"
ASKS = re.compile(rf"^({'|'.join(ASKERS)})\(", re.M)


def read(path: Path) -> NotebookNode | None:
    """Reads a page as a notebook. Returns None if it has no code to run."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        return nbformat.reads(text, 4)
    return read_myst_markdown_notebook(text) if "```{code-cell}" in text else None


def read_if_offered(path: Path) -> NotebookNode | None:
    """Like `read`, but also None if the page's front matter has `teachsafe: {notebook: false}`."""
    notebook = read(path)
    if notebook is None or not notebook.metadata.get("teachsafe", {}).get("notebook", True):
        return None
    return notebook


def runnable(source: NotebookNode, page: str, site: str, claims: bool = False) -> NotebookNode:
    """Returns the copy of a page that is published, with the set-up cell first.

    `page` is the source's path in the repository. The hidden assertions are left out unless
    `claims` is set: on a learner's hardware they must not stop the run.
    """
    cells: list[NotebookNode] = []
    for cell in source.cells:
        tags = cell.metadata.get("tags", [])
        if "remove-cell" in tags and not claims:
            continue
        cell = nbformat.from_dict(cell)
        if cell.cell_type == "markdown":
            cell.source = portable_links(cell.source, page, site)
        elif ASKS.search(cell.source):
            cell.source = _sealed(cell.source)
            _fold(cell, shows="question")
        elif "remove-input" in tags or "hide-input" in tags:
            _fold(cell)
        if not page.endswith(".ipynb"):
            cell.id = _stable_id(cell.source, {each.id for each in cells})
        cells.append(cell)
    setup = new_code_cell(setup_source(cells, page, site), id=SETUP_ID)
    _fold(setup)
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python"},
        "colab": {"toc_visible": True},
        "teachsafe": {**source.metadata.get("teachsafe", {}), "version": __version__},
    }
    # Colab rations its GPUs, so only an exercise whose checks use one asks for it.
    if page.startswith("exercises/") and engine.uses_gpu(Path(page).stem):
        metadata["accelerator"] = "GPU"
    return nbformat.v4.new_notebook(cells=[setup, *cells], metadata=metadata)


def _sealed(source: str) -> str:
    """Rewrites a cell of questions so that it shows no answer when a click unfolds it."""
    lines = ["from teachsafe.lab.quiz import ask_sealed", ""]
    for statement in ast.parse(source).body:
        match statement:
            case ast.Expr(ast.Call(ast.Name(asker), args, keywords)) if asker in ASKERS:
                named = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                sealed = seal(asker, [ast.literal_eval(each) for each in args], named)
                lines.append(f'ask_sealed("{sealed}")')
            case _:
                raise ValueError(f"a cell of questions may hold nothing else:\n{source}")
    return "\n".join(lines)


def _fold(cell: NotebookNode, shows: str = "result") -> None:
    """Hides the code in Colab and in Jupyter."""
    if not cell.source.startswith("# @title"):
        cell.source = f"# @title Run this cell to see the {shows}\n{cell.source}"
    cell.metadata["cellView"] = "form"
    cell.metadata["jupyter"] = {"source_hidden": True}


def _stable_id(source: str, taken: set[str]) -> str:
    """Names a cell after its text, so that a rebuild changes no notebook."""
    while (name := hashlib.sha256(source.encode()).hexdigest()[:12]) in taken:
        source += "\n"
    return name
