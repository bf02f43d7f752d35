"""What the log reader's worker calls. This module runs under Pyodide, in the reader's browser.

It may import only what `browser_python.py` packs: `core`, `diagnose` and their libraries.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from teachsafe.core.errors import InputError
from teachsafe.toolkit.diagnose.advice import PATTERNS
from teachsafe.toolkit.diagnose.diagnosis import columns_used
from teachsafe.toolkit.diagnose.logs import ChoiceNeeded
from teachsafe.toolkit.diagnose.logs.scalars import MARK_WITHIN, is_event_file
from teachsafe.toolkit.diagnose.plot import plot_of
from teachsafe.toolkit.diagnose.report import Report, report_on

# The option of the command, and the page's menu for it.
MENUS = {"train": "Training loss", "validation": "Validation loss", "step": "Step", "run": "Run"}
TOO_LARGE = (
    "This log needs more memory than a browser gives to a page. Give a shorter part of it, "
    "or use the notebook."
)
UNREADABLE = (
    "The browser can no longer read {name}. That happens when a file changes after it was chosen. "
    "Choose it again, or choose a copy if the run is still writing to it."
)
SECTIONS = {str(advice.section): advice.section for advice in PATTERNS.values()}


def needs_tensorboard(log: str) -> bool:
    """Whether this file is an event file, or this folder holds one."""
    path = Path(log)
    if path.is_dir():
        return any(path.rglob("*tfevents*"))
    try:
        with path.open("rb") as file:
            return is_event_file(file.read(MARK_WITHIN))
    except OSError:
        return False  # Reading it will name the trouble.


def answer(log: str, against: str | None = None, **choices: str) -> str:
    """Returns, as JSON, the report on a log or else the problem with it. See MENUS for choices."""
    result: dict[str, Any]
    try:
        report = report_on(Path(log), against=Path(against) if against else None, **choices)
        result = _describe(report)
    except ChoiceNeeded as error:
        remedy = f"Choose one in the menu “{MENUS[error.option]}”."
        result = {
            "problem": f"{_as_sentence(error.problem)}. {remedy}",
            "runs" if error.option == "run" else "columns": error.offered,
        }
    except InputError as error:
        result = {"problem": _as_sentence(str(error))}
    except OSError as error:
        result = {"problem": UNREADABLE.format(name=Path(error.filename or log).name)}
    except MemoryError:
        result = {"problem": TOO_LARGE, "restart": True}  # WebAssembly never gives memory back.
    return json.dumps(result, allow_nan=False)


def _describe(report: Report) -> dict[str, Any]:
    log, diagnosis = report.described.log, report.described.diagnosis
    section = SECTIONS[diagnosis.reading]
    return {
        "shape": diagnosis.shape,
        "summary": diagnosis.summary,
        "evidence": diagnosis.evidence,
        "causes": diagnosis.causes,
        "experiment": diagnosis.experiment,
        "reading": {"label": section.label, "path": section.path},
        "comparison": report.compared(),
        "plot": asdict(plot_of(log, diagnosis.shape, report.comparison)),
        "used": columns_used(log),
        "columns": log.all_columns,
        "run": report.described.name,
        "runs": [run.name for run in report.runs],
        "shapes": [run.diagnosis.shape for run in report.runs],
    }


def _as_sentence(message: str) -> str:
    return f"C{message[1:]}" if message.startswith("cannot ") else message  # Else a file's name.
