"""Question 2: new starting weights for a deep network, judged by its signal and its gradients.

The judge puts the answer's weights into a network of its own, and measures that on new examples.
So a hook or an added layer cannot stand in for good weights.
"""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.look_inside import deep_networks, snapshots
from teachsafe.checks.assignments.look_inside.deep_networks import CLASSES, DESIGNS, STARTS
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict
from teachsafe.lab.models import seeded

RELU, CONVOLUTIONS, ACTIVATIONS = "ReLU networks", "convolutions", "other activations"
RESIDUAL, ANY_START = "residual blocks", "any start"
FROZEN, SAME_NETWORK = "frozen layers", "same network"

EXAMPLES = 64
# Repairs that aim at a signal of 1 stay within 0.25 to 2, with gradients within a factor of 100.
LOWEST_SIGNAL, HIGHEST_SIGNAL = 0.05, 20
WIDEST_GRADIENT_RATIO = 1000
# An answer draws the same random weights for every seed, so luck does not move its score.
SEED_OF_ANSWER = 0


def cases(seed: int) -> list[Case]:
    def case(aspect: str, design: str, start: str = "default") -> Case:
        inputs = {"design": design, "start": start, "seed": seed}
        return Case(aspect, inputs, f"{DESIGNS[design].description}\n{STARTS[start]}")

    return [
        case(RELU, "relu"),
        case(RELU, "widths", "large"),
        case(CONVOLUTIONS, "conv2d"),
        case(CONVOLUTIONS, "conv1d"),
        *(case(ACTIVATIONS, design) for design in ("leaky", "tanh", "gelu", "backwards")),
        case(RESIDUAL, "residual", "large"),
        *(case(ANY_START, "relu", start) for start in ("constant", "zero", "unset")),
        case(FROZEN, "relu", "frozen"),
        case(SAME_NETWORK, "relu"),
        case(SAME_NETWORK, "gelu", "evaluating"),
    ]


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    with seeded(inputs["seed"]):
        model = deep_networks.build(inputs["design"], inputs["start"])
        batch = _examples(inputs["design"])
    # Held until the end, so that no new parameter can be given the id of an old one.
    originals = dict(model.named_parameters())
    with snapshots.global_hooks_removed_afterwards(), seeded(SEED_OF_ANSWER):
        before = snapshots.of_model(model)
        answer(model, batch)
        after = snapshots.of_model(model)
    weights = {
        name: base64.b64encode(each.detach().float().numpy().tobytes()).decode()
        for name, each in model.named_parameters()
        if name in originals and each.shape == originals[name].shape
    }
    return {"before": before, "after": after, "weights": weights}


def _examples(design: str) -> Tensor:
    return torch.randn(EXAMPLES, *DESIGNS[design].example_shape)


def judge(case: Case, seen: Plain) -> Verdict:
    # NaN stays NaN whatever it is multiplied by, which is another mistake than doing nothing.
    if not snapshots.changed(seen, "parameters") and case.inputs["start"] != "unset":
        return NamedMistake("nothing_changed")
    if case.aspect == SAME_NETWORK:
        return _judge_sameness(seen)
    with seeded(case.inputs["seed"]):
        model = deep_networks.build(case.inputs["design"], case.inputs["start"])
        _examples(case.inputs["design"])  # Passes over those that the answer was given.
        batch, labels = _examples(case.inputs["design"]), torch.randint(CLASSES, (EXAMPLES,))
    for name, parameter in model.named_parameters():
        if name not in seen["weights"]:
            return NamedMistake("architecture", yours=f"{name} is gone, or has another shape")
        values = np.frombuffer(base64.b64decode(seen["weights"][name]), np.float32)
        repaired = torch.tensor(values).reshape(parameter.shape)
        if not parameter.requires_grad and (
            seen["after"]["trainable"][name] or not repaired.equal(parameter)
        ):
            return NamedMistake("frozen_changed", yours=f"changed: {name}")
        if not repaired.isfinite().all():
            return NamedMistake("not_finite", yours=f"NaN or Inf in {name}")
        parameter.data = repaired
    return _judge_units(model) or _judge_passes(case, seen, model, batch, labels)


def _judge_sameness(seen: Plain) -> Verdict:
    if names := snapshots.changed(seen, "modules"):
        return NamedMistake("architecture", yours=f"changed: {names}")
    if names := snapshots.changed(seen, "objects"):
        return NamedMistake("new_parameters", yours=f"replaced: {names}")
    if left := seen["after"]["hooks"] - seen["before"]["hooks"]:
        return NamedMistake("hooks_left", f"hooks left behind: {left}", "none")
    if names := snapshots.changed(seen, "trainable") or snapshots.changed(seen, "modes"):
        return NamedMistake("model_changed", yours=f"changed: {names}")
    return None


def _judge_units(model: nn.Module) -> Verdict:
    for name, layer in deep_networks.weighted_layers(model).items():
        units = layer.get_parameter("weight").detach().flatten(1).numpy()
        different = len({unit.tobytes() for unit in units})
        if different < len(units):
            yours = f"different units in layer {name}: {different}"
            return NamedMistake("identical_units", yours, str(len(units)))
    return None


def _judge_passes(
    case: Case, seen: Plain, model: nn.Module, batch: Tensor, labels: Tensor
) -> Verdict:
    signals, gradients = _measure(model, batch, labels)
    for position, (name, signal) in enumerate(signals.items(), start=1):
        if not LOWEST_SIGNAL <= signal <= HIGHEST_SIGNAL:
            return _name_bad_signal(case, seen, name, signal).showing(
                f"signal {signal:.3g} in layer {name}, number {position} of {len(signals)} to run",
                f"{LOWEST_SIGNAL} to {HIGHEST_SIGNAL} in every layer",
            )
    weakest, *_, strongest = sorted(gradients, key=lambda name: gradients[name])
    if 0 < gradients[strongest] <= WIDEST_GRADIENT_RATIO * gradients[weakest]:
        return None
    return NamedMistake("uneven_gradients").showing(
        f"gradient norm {gradients[strongest]:.2g} in layer {strongest}, "
        f"{gradients[weakest]:.2g} in layer {weakest}",
        f"within a factor of {WIDEST_GRADIENT_RATIO}",
    )


def _measure(
    model: nn.Module, batch: Tensor, labels: Tensor
) -> tuple[dict[str, float], dict[str, float]]:
    """Each layer's signal, in the order of the forward pass, and its weights' gradient norm."""
    names = {layer: name for name, layer in deep_networks.weighted_layers(model).items()}
    signals = {}

    def record(layer: nn.Module, args: tuple, output: Tensor) -> None:
        signals[names[layer]] = output.detach().std(dim=0).mean().item()

    for layer in names:
        layer.register_forward_hook(record)
    with torch.enable_grad():
        nn.functional.cross_entropy(model(batch), labels).backward()
    gradients = {name: layer.get_parameter("weight").grad for layer, name in names.items()}
    return signals, {name: g.norm().item() for name, g in gradients.items() if g is not None}


def _name_bad_signal(case: Case, seen: Plain, layer: str, signal: float) -> NamedMistake:
    before, after = (seen[moment]["parameters"] for moment in ("before", "after"))
    if before[f"{layer}.weight"] == after[f"{layer}.weight"]:
        return NamedMistake("layer_skipped")
    if case.inputs["design"] == "backwards":
        return NamedMistake("forward_ignored")
    if signal < LOWEST_SIGNAL:
        return NamedMistake("vanishing")
    if case.aspect == RESIDUAL:
        return NamedMistake("residual_growth")
    if case.aspect == ACTIVATIONS:
        return NamedMistake("factor_of_relu")
    return NamedMistake("exploding")


QUESTION = Question(
    id="repair_initialization",
    points={
        RELU: 2.0,
        CONVOLUTIONS: 2.0,
        ACTIVATIONS: 2.0,
        RESIDUAL: 1.0,
        ANY_START: 1.0,
        FROZEN: 1.0,
        SAME_NETWORK: 1.0,
    },
    cases=cases,
    observe=observe,
    judge=judge,
)
