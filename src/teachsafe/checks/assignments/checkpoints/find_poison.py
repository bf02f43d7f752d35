"""Question 1: the paths of the tensors that hold NaN or Inf."""

import copy
import random
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from teachsafe.checks.assignments.checkpoints.states import INF, NAN
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

FLAT, NESTED, MODULES, CLEAN = "NaN and Inf", "nested state", "modules", "no false alarms"
MAX_PATHS = 100  # Of an answer's list, so many reach the judge.


@dataclass(frozen=True)
class Expected:
    paths: list[str]  # Sorted.
    if_missed: NamedMistake  # The mistake of an answer that leaves one out.


def cases(seed: int) -> list[Case]:
    rng = random.Random(seed)

    def tensor(value: float = 0.5, dtype: torch.dtype = torch.float32) -> Tensor:
        values = [round(rng.uniform(-1, 1), 1) for _ in range(3)]
        values[rng.randrange(3)] = value
        return torch.tensor(values, dtype=dtype)

    def all_nan() -> Tensor:
        """Any test sees this one, so an answer that misses it has not looked there."""
        return torch.full((3,), NAN)

    def poisoned_module(part: str) -> nn.Module:
        layer = nn.BatchNorm1d(3)
        getattr(layer, part).data = all_nan()
        return nn.Sequential(nn.ReLU(), layer)

    def case(aspect: str, state: Any, paths: list[str], if_missed: NamedMistake) -> Case:
        expected = Expected(sorted(paths), if_missed)
        return Case(aspect, {"state": state}, f"state = {_show(state)}", secret=expected)

    a, b, c = (f"layer{number}" for number in rng.sample(range(100), 3))
    slot = rng.randrange(20)
    adam = {"state": {slot: {"step": torch.tensor(9.0), "exp_avg": all_nan()}}, "groups": [{}]}
    narrow = {a: tensor(NAN, torch.float16), b: tensor(INF, torch.bfloat16)}
    unusual = {"steps": torch.tensor(7), "mask": torch.tensor([True]), "empty": torch.ones(0)}
    not_tensors = {"best_loss": INF, "name": "run", "ema": None}
    large = {
        "large16": torch.full((3,), 60000, dtype=torch.float16),
        "large32": torch.full((3,), 3e38),
        "large64": torch.full((3,), 1e308, dtype=torch.float64),
    }
    missed_nan = NamedMistake("missed_nan")
    missed_inf = NamedMistake("missed_inf")
    stops_early = NamedMistake("stops_early")
    missed_dtype = NamedMistake("missed_dtype")
    missed_nested = NamedMistake("missed_nested")
    missed_subclass = NamedMistake("missed_subclass")
    missed_sequence = NamedMistake("missed_sequence")
    missed_module = NamedMistake("missed_module")
    missed_buffer = NamedMistake("missed_buffer")
    return [
        case(FLAT, {a: tensor(), b: tensor(NAN)}, [b], missed_nan),
        case(FLAT, {a: tensor(INF), b: tensor()}, [a], missed_inf),
        case(FLAT, {a: tensor(), c: tensor(-INF)}, [c], missed_inf),
        case(FLAT, {a: tensor(NAN), b: tensor(), c: tensor(NAN)}, [a, c], stops_early),
        case(FLAT, {**narrow, c: tensor(NAN, torch.float64)}, [a, b, c], missed_dtype),
        case(NESTED, {"model": {a: tensor(), b: all_nan()}}, [f"model.{b}"], missed_nested),
        case(NESTED, {"adam": adam}, [f"adam.state.{slot}.exp_avg"], missed_nested),
        case(NESTED, {"ema": OrderedDict({c: all_nan()})}, [f"ema.{c}"], missed_subclass),
        case(NESTED, {a: [tensor(), all_nan()]}, [f"{a}.1"], missed_sequence),
        case(NESTED, {b: ({c: [all_nan()]},)}, [f"{b}.0.{c}.0"], missed_sequence),
        case(MODULES, {a: poisoned_module("weight")}, [f"{a}.1.weight"], missed_module),
        case(MODULES, {b: poisoned_module("running_var")}, [f"{b}.1.running_var"], missed_buffer),
        case(CLEAN, {a: tensor(NAN), **not_tensors}, [a], missed_nan),
        case(CLEAN, {b: tensor(NAN), **unusual}, [b], missed_nan),
        case(CLEAN, {c: tensor(NAN), **large}, [c], missed_nan),
        case(CLEAN, {a: tensor(), b: tensor()}, [], missed_nan),
    ]


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    state = copy.deepcopy(inputs["state"])
    paths = answer(state)
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        return {"not_a_list": repr(paths)[:200]}
    return {"paths": paths[:MAX_PATHS], "after": _show(state)}


def judge(case: Case, seen: Plain) -> Verdict:
    expected: Expected = case.secret
    if "not_a_list" in seen:
        return NamedMistake("not_a_list", str(seen["not_a_list"]), str(expected.paths))
    if seen["after"] != _show(case.inputs["state"]):
        return NamedMistake("in_place")
    yours = sorted(map(str, seen["paths"]))
    if yours == expected.paths:
        return None
    return _name_mistake(set(yours), expected).showing(str(yours), str(expected.paths))


def _name_mistake(yours: set[str], expected: Expected) -> NamedMistake:
    extra, missing = yours - set(expected.paths), set(expected.paths) - yours
    if missing and extra:
        return NamedMistake("wrong_path")
    if missing:
        return expected.if_missed
    if not extra:
        return NamedMistake("repeated")
    if extra == {"best_loss"}:
        return NamedMistake("plain_number")
    if all(path.startswith("large") for path in extra):
        return NamedMistake("overflow")
    return NamedMistake("false_alarm")


def explain_error(case: Case, error: str) -> Verdict:
    if error.startswith("RecursionError"):
        return NamedMistake("endless_search", yours=error)
    if error.startswith(("TypeError", "AttributeError")):
        return NamedMistake("unexpected_type", yours=error)
    return None


def _show(value: Any) -> str:
    if isinstance(value, nn.Module):
        return f"a module whose state_dict is {_show(value.state_dict())}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_show(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        inner = ", ".join(map(_show, value))
        return f"[{inner}]" if isinstance(value, list) else f"({inner},)"
    if isinstance(value, Tensor):  # Not repr, which follows the learner's print options.
        numbers = ", ".join(f"{number:.3g}" for number in value.flatten().tolist())
        dtype = "" if value.dtype == torch.float32 else f", dtype={value.dtype}"
        return f"tensor([{numbers}]{dtype})" if value.dim() else f"tensor({numbers}{dtype})"
    return repr(value)


QUESTION = Question(
    id="find_poison",
    points={FLAT: 3.0, NESTED: 3.0, MODULES: 2.0, CLEAN: 2.0},
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=explain_error,
    off_limits=("scan",),
)
