"""Runs a notebook top to bottom in the current folder, then moves every live control.

This is a script, because it has to run inside the environment under test.
"""

import json
import sys
import time

import nbformat
from nbclient import NotebookClient

PROBE = """
def _probe():
    import gc, importlib.util, json, platform
    import ipywidgets, teachsafe, torch

    moved = 0
    for box in [each for each in gc.get_objects() if type(each) is ipywidgets.VBox]:
        *controls, view = box.children
        for control in controls:
            start = view.value
            assert "<svg" in start, start
            key = "index" if hasattr(control, "index") else "value"
            was = getattr(control, key)
            to = (was + 1) % len(control.options) if key == "index" else not was
            control.set_state({key: to})  # What a message from the browser does.
            assert "<svg" in view.value and view.value != start, view.value[-2000:]
            control.set_state({key: was})
            moved += 1
    print(json.dumps({
        "moved": moved, "python": platform.python_version(), "torch": torch.__version__,
        "ipywidgets": ipywidgets.__version__, "teachsafe": teachsafe.__file__,
        "nbgrader": importlib.util.find_spec("nbgrader") is not None,
    }))

_probe()
"""

notebook = nbformat.read(sys.argv[1], 4)
notebook.cells.append(nbformat.v4.new_code_cell(PROBE))
start = time.perf_counter()
NotebookClient(notebook, timeout=180, kernel_name="python3").execute()
# The kernel may send one printed line in several messages.
printed = [each.text for each in notebook.cells.pop().outputs if each.get("name") == "stdout"]
facts = json.loads("".join(printed).splitlines()[-1])
outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
facts["shown"] = [output.get("data", {}).get("text/plain", "") for output in outputs]
facts["seconds"] = round(time.perf_counter() - start, 1)
print(json.dumps(facts))
