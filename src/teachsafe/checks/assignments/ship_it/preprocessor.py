"""Question 2: a preprocessor that learns from one table, encodes others, and can be saved."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from teachsafe.checks.assignments.ship_it import encoded_tables
from teachsafe.checks.assignments.ship_it.encoded_tables import Table
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

CASKS = ["clay", "glass", "oak", "steel"]
# How a report describes the cases that do more than fit and transform.
SPECIAL_STEPS = {
    "second": "then fit a second preprocessor on other rows, and with the first transform",
    "saved": "then save, move the file, load, and transform",
}


def cases(seed: int) -> list[Case]:
    rng = np.random.default_rng([seed, 2])

    def numeric(rows: int, shift: float = 0) -> Table:
        """Not in alphabetical order, one column of integers, and no column nearly constant."""

        def steps() -> np.ndarray:
            return rng.permutation(rows) + rng.uniform(0, 0.5, rows) + shift

        return {
            "proline": (500 + 90 * steps()).astype(int).tolist(),
            "alcohol": (11 + 0.5 * steps()).round(2).tolist(),
            "hue": (0.5 + 0.1 * steps()).round(3).tolist(),
        }

    def case(aspect: str, about: str, fit: Table, new: Table, **options: Any) -> Case:
        """`about` says what is special in the case, which helps the judge to name a mistake."""
        steps = SPECIAL_STEPS.get(about, "then transform")
        shown = f"fit on\n{_show_table(fit)}\n{steps}\n{_show_table(new)}"
        return Case(aspect, {"fit": fit, "new": new, **options}, shown, secret=about)

    def with_casks(table: Table, casks: list[str]) -> Table:
        return {"proline": table["proline"], "cask": casks, "hue": table["hue"]}

    fit, new, row = numeric(4), numeric(3, shift=2), numeric(1, shift=5)
    other = numeric(5, shift=9)
    unseen = CASKS[rng.integers(len(CASKS))]
    a, b, c = (cask for cask in CASKS if cask != unseen)
    mixed = with_casks(fit, [c, a, b, c])
    two_texts = {"cork": ["yes", "no", "no", "no"], **mixed}
    batch = {"cork": ["no", "yes", "no"], **with_casks(new, [b, c, a])}
    tiny = [value * 1e-10 for value in fit["hue"]]
    weights = rng.choice(1000, 2, replace=False).tolist()
    return [
        case("scaling", "plain", fit, new),
        case("scaling", "plain", fit, row),
        case("scaling", "second", fit, new, other=other),
        case("columns by name", "plain", fit, new),
        case("columns by name", "layout", fit, dict(reversed(new.items()))),
        case("columns by name", "layout", fit, {"order": [7, 8, 9], **new, "note": list("xyz")}),
        case("columns by name", "missing", fit, {"proline": new["proline"], "hue": new["hue"]}),
        case("constant column", "plain", fit, new),
        case("constant column", "constant", fit | {"ash": [2.0] * 4}, new | {"ash": [2, 2.5, 1]}),
        # The mean of these is rounded, so their computed spread is not 0.
        case("constant column", "constant", {"ash": [0.1] * 3}, {"ash": [0.1, 0.6]}),
        case("constant column", "constant", row, new),
        case("constant column", "tiny", fit | {"lead": tiny}, new | {"lead": tiny[:3]}),
        case("categories", "plain", mixed, with_casks(new, [b, c, a])),
        case("categories", "subset", mixed, with_casks(new, [c, b, c])),
        case("categories", "unseen", mixed, with_casks(new, [a, unseen, c])),
        case("categories", "unseen", mixed, with_casks(row, [unseen])),
        case("categories", "plain", two_texts, batch),
        case("saved with the model", "saved", fit, new, other=other, weights=weights),
        case("saved with the model", "saved", two_texts, batch, other=other, weights=weights),
    ]


def _show_table(table: Table) -> str:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else f"{value:g}"

    return "\n".join(f"  {name}: {', '.join(map(text, values))}" for name, values in table.items())


def observe(preprocessor_class: Any, inputs: dict[str, Any]) -> Plain:
    training = _frame(inputs["fit"])
    preprocessor = preprocessor_class()
    preprocessor.fit(training)
    modified = not training.equals(_frame(inputs["fit"]))
    if "weights" in inputs:
        seen = _transform(preprocessor, inputs["new"])
        seen |= _round_trip(preprocessor_class, preprocessor, inputs)
    else:
        if "other" in inputs:
            preprocessor_class().fit(_frame(inputs["other"]))
        seen = _transform(preprocessor, inputs["new"])
    return seen | {"modified": modified or seen.get("modified", False)}


def _frame(table: Table) -> Any:
    import pandas as pd  # Slow to import, and only this question needs it.

    # Text is `object` in every version of pandas, so an answer behaves alike wherever it is run.
    texts = {name: object for name, values in table.items() if isinstance(values[0], str)}
    frame = pd.DataFrame(table).astype(texts)
    return frame.set_axis(range(3 * len(frame), 0, -3))  # As after a shuffle: not 0, 1, 2.


def _transform(preprocessor: Any, table: Table) -> Plain:
    frame = _frame(table)
    try:
        result = preprocessor.transform(frame)
    except NotImplementedError:
        raise
    except Exception as error:  # For a missing column that is the right thing to do.
        return {"raised": f"{type(error).__name__}: {error}"[:400]}
    if not isinstance(result, torch.Tensor) or result.dtype != torch.float32:
        return {"type": f"{type(result).__name__} {getattr(result, 'dtype', '')}".strip()}
    return {"values": result.tolist(), "modified": not frame.equals(_frame(table))}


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
        other.fit(_frame(inputs["other"]))
        other.save(str(path), _marked_model(other_mark))
        try:
            torch.load(moved, weights_only=True)
        except Exception:
            return {"refused": True}
        loaded, model = preprocessor_class(), _marked_model(other_mark)
        loaded.load(str(moved), model)
    state = torch.cat([each.flatten().double() for each in model.state_dict().values()])
    return {
        "loaded": _transform(loaded, inputs["new"]),
        "state": state.unique().tolist(),
        "training": any(module.training for module in model.modules()),
    }


# A case with one special feature blames that feature. Its aspect has passed a plain case by then.
BLAME = {
    "second": NamedMistake("shared_state"),
    "layout": NamedMistake("by_position"),
    "constant": NamedMistake("constant_column"),
    "tiny": NamedMistake("tiny_spread"),
    "subset": NamedMistake("categories_afresh"),
    "unseen": NamedMistake("unseen_category"),
}


def judge(case: Case, seen: Plain) -> Verdict:
    fit, new, about = case.inputs["fit"], case.inputs["new"], case.secret
    if about == "missing":
        return _judge_missing_column(seen, fit, new)
    if "type" in seen:
        return NamedMistake("not_float32", str(seen["type"]), "Tensor torch.float32")
    if not _is_right(seen, fit, new):
        result = np.array(seen.get("values", []), float)
        expected = encoded_tables.show(encoded_tables.nearest_right_encoding(result, fit, new))
        if about in BLAME:
            return BLAME[about].showing(_show_transform(seen), expected)
        if "raised" in seen:
            return NamedMistake("raises", yours=str(seen["raised"]))
        return _name_wrong_values(result, fit, new).showing(_show_transform(seen), expected)
    if case.aspect == "scaling" and seen["modified"]:
        return NamedMistake("table_modified")
    return _judge_round_trip(case, seen) if about == "saved" else None


def _judge_missing_column(seen: Plain, fit: Table, new: Table) -> NamedMistake | None:
    (missing,) = set(fit) - set(new)
    if "raised" not in seen:
        return NamedMistake("missing_accepted")
    if missing not in seen["raised"]:
        return NamedMistake("missing_unnamed", str(seen["raised"]), missing)
    return None


def _judge_round_trip(case: Case, seen: Plain) -> NamedMistake | None:
    saved_mark, _ = case.inputs["weights"]
    if "files" in seen:
        return NamedMistake("no_file", str(seen["files"]), str(["model.pt"]))
    if "refused" in seen:
        return NamedMistake("unsafe_file")
    if not _is_right(seen["loaded"], case.inputs["fit"], case.inputs["new"]):
        after_load, before_save = _show_transform(seen["loaded"]), _show_transform(seen)
        return NamedMistake("constants_not_saved", after_load, before_save)
    if seen["state"] != [saved_mark]:
        return NamedMistake("weights_not_loaded")
    return NamedMistake("training_mode") if seen["training"] else None


def _is_right(seen: Plain, fit: Table, new: Table) -> bool:
    return "values" in seen and encoded_tables.matches(np.array(seen["values"], float), fit, new)


def _name_wrong_values(result: np.ndarray, fit: Table, new: Table) -> NamedMistake:
    if result.shape != encoded_tables.right_encoding(fit, new).shape:
        return NamedMistake("shape")
    if encoded_tables.matches(result, fit, new, any_order=True):
        return NamedMistake("column_order")
    if encoded_tables.matches(result, fit=new, new=new):
        return NamedMistake("statistics_afresh")
    if np.allclose(result[:, -1], new["hue"]):
        return NamedMistake("not_scaled")
    return NamedMistake("wrong_values")


def _show_transform(seen: Plain) -> str:
    if "values" in seen:
        return encoded_tables.show(np.array(seen["values"], float))
    return str(seen.get("raised") or seen["type"])


QUESTION = Question(
    id="Preprocessor",
    points={
        "scaling": 2.0,
        "columns by name": 2.0,
        "constant column": 2.0,
        "categories": 2.0,
        "saved with the model": 2.0,
    },
    cases=cases,
    observe=observe,
    judge=judge,
)
