"""Question 1: the statistics of every layer, measured without leaving a trace on the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import nn

from teachsafe.checks.assignments.look_inside import probed_models, snapshots
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

LAYERS, VALUES, IN_PLACE = "layers", "statistics", "in-place layers"
HOOKS, STATE = "hooks", "model's state"

STATISTICS = ("mean", "signal", "dead")
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-4  # For the mean and the share of dead units, which can be near 0.


def cases(seed: int) -> list[Case]:
    def case(aspect: str, design: str, after: Case | None = None, **options: bool) -> Case:
        shown = probed_models.DESIGNS[design].description
        if "own_hook" in options:
            shown += "\nits first layer already has a forward hook"
        if "evaluating" in options:
            shown += "\nthen model.eval() was called"
        if "fails" in options:
            shown += "\nits forward pass raises an exception after the last layer"
        return Case(aspect, {"design": design, "seed": seed, **options}, shown, after=after)

    repeated, state = case(LAYERS, "repeated"), case(STATE, "batch norm")
    hooks_on_failure, tuples = case(HOOKS, "mlp", fails=True), case(VALUES, "tuple")
    return [
        case(LAYERS, "mlp"),
        case(LAYERS, "nested"),
        repeated,
        case(HOOKS, "mlp"),
        case(HOOKS, "nested"),
        case(HOOKS, "mlp", own_hook=True),
        hooks_on_failure,
        state,
        case(STATE, "batch norm", evaluating=True),
        case(STATE, "batch norm", after=hooks_on_failure, fails=True),
        case(STATE, "in place"),
        case(VALUES, "mlp"),
        case(VALUES, "faint"),
        case(VALUES, "images"),
        tuples,
        case(LAYERS, "tuple", after=tuples),
        case(VALUES, "repeated", after=repeated),
        case(VALUES, "batch norm", after=state),
        case(IN_PLACE, "in place"),
    ]


class ForwardFailed(RuntimeError):
    """Stands for any fault of the user's model, such as a wrong shape."""


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    seen = _probe(answer, inputs)
    if inputs["design"] == "in place":
        # Compared with the answer's own numbers, so that a wrong formula costs nothing here.
        seen["twin"] = _probe(answer, inputs | {"design": "mlp"}).get("rows")
    return seen


def _probe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    model, batch = probed_models.build(inputs["design"], inputs["seed"])
    seen: Plain = {"raised": False}
    own_hook_calls = []

    def on_pass(running: nn.Module) -> None:
        seen["modes in pass"] = snapshots.modes_of(running)
        if "fails" in inputs:
            raise ForwardFailed("the check made this forward pass fail")

    model.on_pass = on_pass
    if "evaluating" in inputs:
        model.eval()
    if "own_hook" in inputs:
        model[0].register_forward_hook(lambda *_: own_hook_calls.append(True))
    with snapshots.global_hooks_removed_afterwards():
        seen["before"] = snapshots.of_model(model)
        try:
            seen |= _read(answer(model, batch))
        except Exception:
            if "fails" not in inputs or "modes in pass" not in seen:
                raise
            seen["raised"] = True
        seen["after"] = snapshots.of_model(model)
    if "own_hook" in inputs:
        own_hook_calls.clear()
        model[0](batch)
        seen["own hook works"] = bool(own_hook_calls)
    return seen


def _read(result: Any) -> Plain:
    """The result as plain rows, or else a description of it."""
    try:
        if isinstance(result, Sequence) and all(isinstance(row, Mapping) for row in result):
            rows = [
                {"name": str(row["name"]), **{key: float(row[key]) for key in STATISTICS}}
                for row in result
            ]
            return {"rows": rows}
    except (KeyError, TypeError, ValueError, RuntimeError):
        pass
    return {"returned": repr(result)[:200]}


def judge(case: Case, seen: Plain) -> Verdict:
    if "modes in pass" not in seen:
        return NamedMistake("never_ran")
    if "fails" in case.inputs and not seen["raised"]:
        return NamedMistake("error_swallowed")
    if case.aspect == HOOKS:
        return _judge_hooks(case, seen)
    if case.aspect == STATE:
        return _judge_state(case, seen)
    if not seen.get("rows"):
        return NamedMistake("not_rows", yours=str(seen.get("returned", "[]")))
    if case.aspect == IN_PLACE:
        return _judge_in_place(seen["rows"], seen["twin"])
    calls = probed_models.outputs_of_layers(case.inputs["design"], case.inputs["seed"])
    if case.aspect == LAYERS:
        return _judge_names([row["name"] for row in seen["rows"]], [name for name, _ in calls])
    return _judge_values(case, seen["rows"], calls)


def _judge_hooks(case: Case, seen: Plain) -> Verdict:
    if "own_hook" in case.inputs and not seen["own hook works"]:
        return NamedMistake("own_hook_removed")
    left = seen["after"]["hooks"] - seen["before"]["hooks"]
    if left <= 0:
        return None
    failed = "fails" in case.inputs
    mistake = NamedMistake("hooks_left_on_error") if failed else NamedMistake("hooks_left")
    return mistake.showing(f"hooks left behind: {left}", "none")


def _judge_state(case: Case, seen: Plain) -> Verdict:
    if seen["modes in pass"] != seen["before"]["modes"]:
        return NamedMistake("mode_switched")
    for part in ("buffers", "modes", "parameters", "trainable", "modules"):
        if names := snapshots.changed(seen, part):
            if "fails" in case.inputs:
                return NamedMistake("state_left_on_error", yours=f"changed: {names}")
            if part == "buffers":
                return NamedMistake("buffers_changed", yours=f"changed: {names}")
            return NamedMistake("model_changed", yours=f"changed: {names}")
    return None


def _judge_in_place(rows: Plain, twins: Plain) -> Verdict:
    for row, twin in zip(rows, twins, strict=True):
        for key in STATISTICS:
            same = np.isclose(row[key], twin[key], rtol=RELATIVE_TOLERANCE, equal_nan=True)
            if not same:
                return NamedMistake("overwritten").showing(
                    f"{key} of layer {row['name']}: {row[key]:.5g}",
                    f"{twin[key]:.5g}, which you report with inplace=False",
                )
    return None


def _judge_names(names: list[str], expected: list[str]) -> Verdict:
    if names == expected:
        return None
    if sorted(names) == sorted(expected):
        mistake = NamedMistake("layer_order")
    elif set(names) == set(expected) and len(names) < len(expected):
        mistake = NamedMistake("calls_merged")
    elif set(names) > set(expected):
        mistake = NamedMistake("extra_layers")
    elif set(names) < set(expected):
        mistake = NamedMistake("missing_layers")
    else:
        mistake = NamedMistake("wrong_names")
    return mistake.showing(str(names), str(expected))


def _judge_values(case: Case, rows: Plain, calls: list[tuple[str, np.ndarray]]) -> Verdict:
    pairs = _paired(rows, calls)
    if not pairs:
        return _judge_names([row["name"] for row in rows], [name for name, _ in calls])
    for key in STATISTICS:
        for row, values in pairs:
            allowed = _right_values(key, values)
            if not any(_is_close(key, row[key], each) for each in allowed):
                return _name_wrong_value(case, key, row[key], values).showing(
                    f"{key} of layer {row['name']}: {row[key]:.5g}",
                    " or ".join(f"{each:.5g}" for each in allowed),
                )
    return None


def _paired(rows: Plain, calls: list[tuple[str, np.ndarray]]) -> list[tuple[Plain, np.ndarray]]:
    """Each row with its layer's output. Extra, missing or misnamed rows cost another aspect."""
    names = {name for name, _ in calls}
    if len(rows) == len(calls) and not names >= {row["name"] for row in rows}:
        return [(row, values) for row, (_, values) in zip(rows, calls, strict=True)]
    pairs: list[tuple[Plain, np.ndarray]] = []
    for name in dict(calls):
        outputs = [values for called, values in calls if called == name]
        pairs += zip([row for row in rows if row["name"] == name], outputs, strict=False)
    return pairs


def _right_values(key: str, values: np.ndarray) -> list[float]:
    if key == "signal":  # The text allows either formula for the standard deviation.
        return [values.std(axis=0, ddof=ddof).mean() for ddof in (1, 0)]
    return [values.mean() if key == "mean" else (values == 0).all(axis=0).mean()]


def _is_close(key: str, value: float, expected: float) -> bool:
    absolute = 0 if key == "signal" else ABSOLUTE_TOLERANCE
    return math.isclose(value, expected, rel_tol=RELATIVE_TOLERANCE, abs_tol=absolute)


def _name_wrong_value(case: Case, key: str, value: float, values: np.ndarray) -> NamedMistake:
    if case.inputs["design"] == "faint":
        return NamedMistake("faint_lost")
    if case.inputs["design"] == "images":
        return NamedMistake("units_of_images")
    if case.inputs["design"] == "tuple":
        return NamedMistake("tuple_output")
    if key == "dead":
        if _is_close(key, value, (values == 0).mean()):
            return NamedMistake("zeros_not_units")
        return NamedMistake("wrong_dead")
    if key == "signal":
        if any(_is_close(key, value, values.std(ddof=ddof)) for ddof in (0, 1)):
            return NamedMistake("spread_of_everything")
        return NamedMistake("wrong_signal")
    return NamedMistake("wrong_mean")


def explain_error(case: Case, error: str) -> Verdict:
    if case.inputs["design"] == "tuple" and "tuple" in error:
        return NamedMistake("tuple_output", yours=error)
    return None


QUESTION = Question(
    id="layer_statistics",
    points={LAYERS: 2.0, VALUES: 3.0, IN_PLACE: 1.0, HOOKS: 2.0, STATE: 2.0},
    cases=cases,
    observe=observe,
    judge=judge,
    off_limits=("examine",),
    explain_error=explain_error,
)
