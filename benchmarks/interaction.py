"""How long a learner waits: for a live demo to redraw, and for `check()`.

Each time is also given as a ratio to a peer in the same run: the same work done the usual way.
Run it on an idle machine: python benchmarks/interaction.py
"""

import contextlib
import io
import itertools
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from teachsafe import check
from teachsafe.checks.engine import assignment_names
from teachsafe.lab import explorer
from teachsafe.lab.demos import loss_curves
from teachsafe.publish import notebooks

ROOT = Path(__file__).parents[1]


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        work(*arguments)
    return time.perf_counter() - start


def forget_runs() -> None:
    """Empties the lab's caches, apart from the loaded data, so that every redraw trains."""
    for name, module in list(sys.modules.items()):
        if name.startswith("teachsafe.lab.") and name != "teachsafe.lab.data":
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def demos_of(chapter: Path) -> list[tuple[explorer.Draw, dict[str, explorer.Control]]]:
    """Runs a chapter's cells, and returns the arguments of each explorer that they show."""
    notebook = notebooks.read(chapter)
    namespace: dict[str, Any] = {"__name__": "__main__"}
    with patch.object(explorer, "live_explorer") as live, contextlib.redirect_stdout(io.StringIO()):
        for cell in notebook.cells:
            if cell.cell_type == "code" and "remove-cell" not in cell.metadata.get("tags", []):
                exec(cell.source, namespace)
    return [call.args for call in live.call_args_list]


def redraw_as_png(draw: explorer.Draw, values: dict[str, Any]) -> None:
    """What `interact` with inline matplotlib does."""
    plot: Any = draw(**values)[0]
    plot.figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")


def time_demos(chapter: Path) -> None:
    for demo, (draw, controls) in enumerate(demos_of(chapter), start=1):
        ours, peer = [], []
        for positions in itertools.product(*(range(len(c.values)) for c in controls.values())):
            values = {
                name: control.values[position]
                for (name, control), position in zip(controls.items(), positions, strict=True)
            }
            forget_runs()
            ours.append(seconds(explorer.render_frame, draw, controls, positions))
            forget_runs()
            peer.append(seconds(redraw_as_png, draw, values))
        print(
            f"{chapter.stem:20} demo {demo}: median {statistics.median(ours):.2f} s, "
            f"slowest {max(ours):.2f} s, {sum(ours) / sum(peer):.2f} times the PNG redraw"
        )


def time_check(name: str, peer: float) -> None:
    path = ROOT / "solutions" / name / f"{name}.ipynb"
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
        role = cell["metadata"].get("nbgrader")
        if cell["cell_type"] == "code" and role and not role["grade"]:
            exec("".join(cell["source"]), namespace)
    namespace["check"] = check
    first, *later = (seconds(exec, f"check({name!r})", namespace) for _ in range(6))
    median = statistics.median(later)
    print(
        f"check({name!r}): first {first:.2f} s, then median {median:.2f} s, slowest "
        f"{max(later):.2f} s, {median / peer:.1f} times chapter 1's training run"
    )


def main() -> None:
    warnings.simplefilter("ignore")  # The chapters provoke them on purpose.
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    peer = statistics.median(seconds(loss_curves.run.__wrapped__) for _ in range(7))
    for name in assignment_names():
        time_check(name, peer)
    for chapter in sorted(ROOT.glob("book/[0-9]*.md")):
        time_demos(chapter)


if __name__ == "__main__":
    main()
