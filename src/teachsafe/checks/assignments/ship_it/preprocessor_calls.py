"""Fits, uses, saves and loads a learner's Preprocessor, and notes what it did."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from teachsafe.checks.assignments.ship_it.encoded_tables import Table
from teachsafe.checks.model import Plain


def observe(preprocessor_class: Any, inputs: dict[str, Any]) -> Plain:
    """Fits on inputs["fit"], takes the special steps that the case has, and transforms."""
    training = _frame(inputs["fit"], inputs.get("dtypes", {}), "labels" in inputs)
    untouched = training.copy()
    preprocessor = preprocessor_class()
    preprocessor.fit(training)
    if "earlier" in inputs:
        preprocessor.transform(_frame(inputs["earlier"], {}))
    if "second" in inputs:
        preprocessor_class().fit(_frame(inputs["second"], {}))
    seen = _transform(preprocessor, inputs)
    if "weights" in inputs:
        seen |= _round_trip(preprocessor_class, preprocessor, inputs)
    return seen | {"modified": not training.equals(untouched) or seen.get("modified", False)}


def _frame(table: Table, dtypes: dict[str, str], repeated_labels: bool = False) -> Any:
    import pandas as pd  # Slow to import, and only this question needs it.

    rows = len(next(iter(table.values())))
    # As after a shuffle, and not 0, 1, 2. Or as after joining two tables.
    labels = ["ba"[row % 2] for row in range(rows)] if repeated_labels else range(3 * rows, 0, -3)
    index = pd.Index(labels)

    def column(name: str, values: list) -> Any:
        # Text is `object` in every version of pandas, so an answer behaves alike everywhere.
        if isinstance(values[0], str):
            return pd.Series(values, index, dtype=object)
        return np.array(values, dtypes.get(name))

    return pd.DataFrame({name: column(name, values) for name, values in table.items()}, index)


def _transform(preprocessor: Any, inputs: dict[str, Any]) -> Plain:
    frame = _frame(inputs["new"], inputs.get("new_dtypes", {}), "labels" in inputs)
    untouched = frame.copy()
    try:
        result = preprocessor.transform(frame)
    except NotImplementedError:
        raise
    except Exception as error:  # For a missing column that is the right thing to do.
        return {"raised": f"{type(error).__name__}: {error}"[:400]}
    if not isinstance(result, torch.Tensor) or result.dtype != torch.float32:
        return {"type": f"{type(result).__name__} {getattr(result, 'dtype', '')}".strip()}
    return {"values": result.tolist(), "modified": not frame.equals(untouched)}


def _marked_model(mark: int) -> nn.Module:
    model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2), nn.Dropout())
    for tensor in model.state_dict().values():
        tensor.fill_(mark)
    return model


def _round_trip(preprocessor_class: Any, preprocessor: Any, inputs: dict[str, Any]) -> Plain:
    saved_mark, other_mark = inputs["weights"]
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        path, moved = Path(here, "model.pt"), Path(there, "shipped.pt")
        preprocessor.save(str(path), _marked_model(saved_mark))
        if list(Path(here).iterdir()) != [path]:
            return {"files": sorted(each.name for each in Path(here).iterdir())}
        # Only the file travels, and whatever was left in memory is now about other rows.
        moved.write_bytes(path.read_bytes())
        other = preprocessor_class()
        other.fit(_frame(inputs["other"], {}))
        other.save(str(path), _marked_model(other_mark))
        try:
            torch.load(moved, weights_only=True)
        except Exception:
            return {"refused": True}
        loaded, model = preprocessor_class(), _marked_model(other_mark)
        loaded.load(str(moved), model)
    state = torch.cat([each.flatten().double() for each in model.state_dict().values()])
    return {
        "loaded": _transform(loaded, inputs),
        "state": state.unique().tolist(),
        "training": any(module.training for module in model.modules()),
    }
