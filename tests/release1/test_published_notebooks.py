"""The notebooks that learners downloaded from release 1 still work with today's package.

Such a notebook prefers an installed teachsafe to the copy inside it. frozen/published/ has each
notebook's code cells without the set-up cell, and is never edited or made again.
"""

import ast
import inspect
import json
import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from project import ROOT, stem, text_of

NOTEBOOKS = sorted(Path(__file__).with_name("frozen").glob("published/*.json"))


def is_import_of_teachsafe(node):
    match node:
        case ast.ImportFrom(module=module) | ast.Import(names=[ast.alias(name=module)]):
            return module.partition(".")[0] == "teachsafe"
    return False


def look_up(node, imported):
    """What a name such as `breaks.run` stands for, or None if it is not from teachsafe."""
    if isinstance(node, ast.Name):
        return imported.get(node.id)
    if isinstance(node, ast.Attribute) and (owner := look_up(node.value, imported)) is not None:
        return getattr(owner, node.attr)
    return None


def bind(function, call):
    """Raises TypeError unless the call's arguments fit. Those behind * and ** cannot be seen."""
    positional = [each for each in call.args if not isinstance(each, ast.Starred)]
    keywords = {each.arg: each.value for each in call.keywords if each.arg}
    all_seen = len(positional) + len(keywords) == len(call.args) + len(call.keywords)
    signature = inspect.signature(function)
    (signature.bind if all_seen else signature.bind_partial)(*positional, **keywords)


def check_uses_of_teachsafe(cells):
    """Raises if an import, an attribute or a call no longer works. Returns the number of calls."""
    nodes = [node for cell in cells for node in ast.walk(ast.parse(cell))]
    imported = {}
    for statement in filter(is_import_of_teachsafe, nodes):
        exec(ast.unparse(statement), {}, imported)
    calls = 0
    for node in nodes:
        look_up(node, imported)
        function = look_up(node.func, imported) if isinstance(node, ast.Call) else None
        if function is not None and not inspect.isbuiltin(function):  # Such as a dict's `items`.
            bind(function, node)
            calls += 1
    return calls


def test_every_notebook_is_frozen():
    addresses = text_of("tests/release1/frozen/addresses.txt").split()
    published = [Path(each).stem for each in addresses if each.startswith("notebooks/")]
    assert [path.stem for path in NOTEBOOKS] == published


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=stem)
def test_imports_attributes_and_calls_still_fit(notebook):
    assert check_uses_of_teachsafe(json.loads(text_of(notebook))) > 0


@pytest.mark.parametrize(
    "cell, error",
    [
        ("from teachsafe.lab import gone", ImportError),
        ("def later():\n    from teachsafe.lab.gone import wines", ImportError),
        ("from teachsafe.lab import data\ndata.GONE", AttributeError),
        ("import teachsafe\nteachsafe.gone()", AttributeError),
        ("from teachsafe.lab import data\ndata.digits(gone=True, **others)", TypeError),
        ("from teachsafe.lab.plots import show\nshow(plot)", TypeError),
    ],
)
def test_a_use_that_no_longer_fits_is_noticed(cell, error):
    with pytest.raises(error):
        check_uses_of_teachsafe([cell])


@pytest.mark.full
@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=stem)
def test_the_cells_still_run(notebook, tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in json.loads(text_of(notebook))]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=180)
    client.execute(cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT / "src")})
    # A live demo shows its exception instead of raising it.
    assert '<pre class=\\"ts-error' not in json.dumps(client.nb.metadata)
