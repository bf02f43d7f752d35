"""Question 3: a learning-rate range test that leaves the model and the optimizer as they were."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from teachsafe.checks.assignments.look_inside import snapshots
from teachsafe.checks.assignments.look_inside.training_setups import MID_RUN, SETUPS, Setup, sweep
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

SWEEP, STOPPING, MODEL = "the sweep", "stopping", "model restored"
OPTIMIZER, BAD_ENDING = "optimizer restored", "bad endings"

NAN, INF = math.nan, math.inf
TOLERANCE = 1e-4  # Relative, for learning rates and losses.
# Large enough that each flaw changes the losses, and too small for a blow-up.
LOW, HIGH, STEPS = 0.05, 0.3, 6
BLOW_UP_FACTOR = 4
MOST_LOOKS = 2  # At one step's loss. An answer that asks more often has not stopped.

# A flaw that `sweep` can imitate, and the mistake that it is.
FLAWS = {
    "after update": NamedMistake("loss_after_update"),
    "never set": NamedMistake("rate_not_set"),
    "never cleared": NamedMistake("gradients_add_up"),
    "cleared late": NamedMistake("old_gradients_used"),
    "first group": NamedMistake("first_group_only"),
    "mode kept": NamedMistake("not_training_mode"),
    "state dropped": NamedMistake("other_optimizer"),
}


def cases(seed: int) -> list[Case]:
    def case(
        aspect: str,
        setup: str,
        script: list[float | None] | None = None,
        about: str = "",
        after: Case | None = None,
        span: tuple[float, float, int] = (LOW, HIGH, STEPS),
    ) -> Case:
        low, high, steps = span
        steps = len(script) if script else steps
        lines = [SETUPS[setup], f"low={low}, high={high}, steps={steps}"]
        if setup.startswith("used"):
            lines.insert(1, MID_RUN)
        if script:
            losses = ["an exception" if loss is None else str(loss) for loss in script]
            lines.append(f"compute_loss gives {', '.join(losses)}")
        inputs = {"setup": setup, "seed": seed, "span": (low, high, steps), "script": script}
        return Case(aspect, inputs, "\n".join(lines), secret=about, after=after)

    model, optimizer = case(MODEL, "used SGD"), case(OPTIMIZER, "used Adam")
    endings: list[list[float | None]] = [[2, 50, 60], [2, NAN, NAN], [2, None, 1]]
    plain = case(SWEEP, "new SGD")
    return [
        plain,
        Case(
            SWEEP,
            plain.inputs | {"new_batches": True},
            f"{plain.shown}\neach call of compute_loss takes another batch",
        ),
        case(SWEEP, "used SGD"),
        case(SWEEP, "used Adam", span=(0.01, 0.05, 4)),
        case(SWEEP, "new SGD", span=(1e-3, 0.1, 2)),
        case(STOPPING, "new SGD", [2, 1, 1.5, 50, 60, 0.5, 0.25], "large"),
        case(STOPPING, "new SGD", [2, 1, 0.5, 1.5, 2.5, 1.25, 0.75], "above lowest"),
        case(STOPPING, "new SGD", [2, 0.5, 1.75, 2, 0.25, 0.875, 30, 40], "large"),
        case(STOPPING, "new SGD", [200, 300, 100, 350, 90, 9000, 80], "large"),
        case(STOPPING, "new SGD", [2, 1, NAN, 0.5, 0.25], "not finite"),
        case(STOPPING, "new SGD", [2, 1, INF, 0.5, 0.25], "not finite"),
        case(STOPPING, "new SGD", [INF, INF, INF], "not finite"),
        model,
        case(MODEL, "used Adam"),
        optimizer,
        case(OPTIMIZER, "new SGD"),
        *(case(BAD_ENDING, "used SGD", script, "anything") for script in endings),
        *(case(BAD_ENDING, "used SGD", script, MODEL, model) for script in endings),
        *(case(BAD_ENDING, "used Adam", script, OPTIMIZER, optimizer) for script in endings),
    ]


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    setup, script = Setup(inputs["setup"], inputs["seed"]), inputs["script"]
    compute_loss = setup.scripted_loss(script) if script else setup.loss
    if "new_batches" in inputs:
        compute_loss = setup.loss_on_new_batch
    parameters = list(setup.model.parameters())  # Held, so that no new one can take their ids.

    def snapshot() -> Plain:
        state = snapshots.of_optimizer(setup.optimizer)
        connected = state.pop("objects") == [id(each) for each in parameters]
        return snapshots.of_model(setup.model) | state | {"connected": connected}

    seen: Plain = {"before": snapshot(), "raised": False}
    try:
        result = answer(setup.model, setup.optimizer, compute_loss, *inputs["span"])
    except Exception:
        if not script or None not in script[: setup.step + 1]:
            raise
        seen["raised"] = True
    else:
        seen |= _read(result)
    seen |= {"looks": setup.calls_in_step, "backpropagated": setup.backpropagated}
    return seen | {"after": snapshot(), "updates": setup.step}


def _read(result: Any) -> Plain:
    try:
        return {"pairs": [[float(rate), float(loss)] for rate, loss in result]}
    except (TypeError, ValueError, RuntimeError):
        return {"returned": repr(result)[:200]}


def judge(case: Case, seen: Plain) -> Verdict:
    script = case.inputs["script"]
    if seen["updates"] < 1 and not (script and not math.isfinite(script[0])):
        return NamedMistake("never_trained")
    if case.aspect == MODEL:
        return _judge_model(seen)
    if case.aspect == OPTIMIZER:
        return _judge_optimizer(seen)
    if case.aspect == BAD_ENDING:
        return _judge_bad_ending(case, seen)
    if "pairs" not in seen:
        return NamedMistake("not_pairs", yours=str(seen["returned"]))
    rates, losses = np.array(seen["pairs"], float).reshape(-1, 2).T
    if "new_batches" in case.inputs:
        used = np.array(seen["backpropagated"], float)
        if _matches(losses, used):
            return None
        return NamedMistake("other_loss", _show(losses), _show(used))
    if case.aspect == SWEEP:
        return _judge_sweep(case, rates, losses)
    if seen["looks"] > MOST_LOOKS:
        return NamedMistake("runs_past_blow_up", yours="compute_loss was called again and again")
    return _judge_stopping(case, losses, seen["updates"])


def _matches(values: np.ndarray, expected: np.ndarray) -> bool:
    return values.shape == expected.shape and np.allclose(values, expected, TOLERANCE, atol=0)


def _show(values: Any) -> str:
    return ", ".join(f"{value:.5g}" for value in values) or "none"


def _judge_sweep(case: Case, rates: np.ndarray, losses: np.ndarray) -> Verdict:
    expected_rates = np.geomspace(*case.inputs["span"])
    if not _matches(rates, expected_rates):
        return NamedMistake("wrong_rates", _show(rates), _show(expected_rates))
    run = case.inputs["setup"], case.inputs["seed"], expected_rates.tolist()
    expected = sweep(*run)
    if _matches(losses, expected):
        return None
    imitated = (mistake for flaw, mistake in FLAWS.items() if _matches(losses, sweep(*run, flaw)))
    return next(imitated, NamedMistake("wrong_losses")).showing(_show(losses), _show(expected))


def _losses_before_blow_up(script: list[float]) -> list[float]:
    for step, loss in enumerate(script):
        if not math.isfinite(loss) or loss > BLOW_UP_FACTOR * min(script[:step], default=INF):
            return script[:step]
    return script


def _judge_stopping(case: Case, losses: np.ndarray, updates: int) -> Verdict:
    """Judges where the updates and the list end. What comes before that is the sweep's matter."""
    script = case.inputs["script"]
    expected = _losses_before_blow_up(script)
    # A loss that was taken after the first update, and not before it, is the sweep's matter too.
    if updates > max(len(expected), 1):
        mistake = {
            "not finite": NamedMistake("runs_past_nan"),
            "above lowest": NamedMistake("compares_with_other_loss"),
        }.get(case.secret, NamedMistake("runs_past_blow_up"))
    elif updates < len(expected):
        mistake = NamedMistake("stops_early")
    elif len(losses) > len(expected):
        mistake = NamedMistake("blow_up_listed")
    elif losses[-1:].tolist() != expected[-1:]:
        mistake = NamedMistake("losses_missing")
    else:
        return None
    return mistake.showing(
        f"losses listed: {_show(losses)}; updates made: at least {updates}",
        f"losses listed: {_show(expected)}",
    )


def _judge_model(seen: Plain) -> NamedMistake | None:
    for part, mistake in [
        ("parameters", NamedMistake("weights_left")),
        ("objects", NamedMistake("new_parameters")),
        ("buffers", NamedMistake("buffers_left")),
        ("modes", NamedMistake("mode_left")),
    ]:
        if names := snapshots.changed(seen, part):
            return mistake.showing(f"changed: {names}")
    before, after = seen["before"]["gradients"], seen["after"]["gradients"]
    return None if after.items() <= before.items() else NamedMistake("gradients_left")


def _judge_optimizer(seen: Plain) -> NamedMistake | None:
    before, after = seen["before"]["learning rates"], seen["after"]["learning rates"]
    if after != before:
        return NamedMistake("rates_left", _show(after), _show(before))
    if not seen["after"]["connected"]:
        return NamedMistake("optimizer_cut_off")
    if names := snapshots.changed(seen, "state"):
        return NamedMistake("optimizer_state_left", yours=f"changed: {names}")
    return None


def _judge_bad_ending(case: Case, seen: Plain) -> Verdict:
    fails = None in case.inputs["script"]
    if fails and not seen["raised"]:
        return NamedMistake("error_swallowed")
    of_model, of_optimizer = _judge_model(seen), _judge_optimizer(seen)
    # An answer that restores nothing must not be excused here because it has paid elsewhere.
    nothing_restored = of_model if of_optimizer and snapshots.changed(seen, "parameters") else None
    left = {MODEL: of_model, OPTIMIZER: of_optimizer}.get(case.secret, nothing_restored)
    if not left:
        return None
    mistake = NamedMistake("state_left_on_error") if fails else NamedMistake("left_on_blow_up")
    return mistake.showing(left.yours, left.expected)


QUESTION = Question(
    id="range_test",
    points=dict.fromkeys([SWEEP, STOPPING, MODEL, OPTIMIZER, BAD_ENDING], 2.0),
    cases=cases,
    observe=observe,
    judge=judge,
)
