"""Question 1: a test that finds the first position at which a model sees a later token."""

import copy
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from teachsafe.checks.assignments.fine_tune import language_models
from teachsafe.checks.assignments.fine_tune.generators import seeded
from teachsafe.checks.assignments.fine_tune.language_models import VOCABULARY, Shortcut
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

PLAIN, SUBTLE, DROPOUT = "plain leaks", "subtle leaks", "dropout"
MODES, POSITION, NO_TRACE = "modes", "position", "no trace"
POINTS = {PLAIN: 2.0, SUBTLE: 3.0, DROPOUT: 2.0, MODES: 1.0, POSITION: 1.0, NO_TRACE: 1.0}

# With this many, a test that draws its replacements at random is all but sure to change one.
EXAMPLES = 8
# The text promises at least 1e-3 for a leak, and at most 1e-5 for rounding.
WEAK_LEAK, ROUNDING = 2e-3, 4e-6
# For the answer's own random choices. With the check's seed, its score would depend on that seed.
ANSWER_SEED = 20_011

SOUND, NO_MASK = "causal attention", "attention without a mask"
FALSE_ALARM, MISSED = NamedMistake("false_alarm"), NamedMistake("missed_leak")
MISSED_PAIR, MISSED_SIZE = NamedMistake("missed_pair"), NamedMistake("missed_size")


@dataclass(frozen=True)
class Expected:
    position: int | None
    # The name for a missed leak or a false alarm. None if only the traces left are judged.
    if_misjudged: NamedMistake | None


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"first_leak {seed}")

    def case(
        aspect: str,
        mixer: str,
        position: int | None,
        if_misjudged: NamedMistake | None,
        shortcuts: tuple[Shortcut, ...] = (),
        length: int = 6,
        last_id: int | None = None,
    ) -> Case:
        # The first and last ids occur only as `last_id`, so that a slip with them costs one aspect.
        tokens = [rng.choices(range(1, VOCABULARY - 1), k=length) for _ in range(EXAMPLES)]
        lines = [f"a model with {mixer}", *map(_describe, shortcuts)]
        lines.append(f"tokens of shape ({EXAMPLES}, {length}), vocabulary_size={VOCABULARY}")
        if last_id is not None:
            tokens = [[*example[:-1], last_id] for example in tokens]
            lines.append(f"every example ends with the id {last_id}")
        model = {"mixer": mixer, "seed": rng.randrange(2**31), "shortcuts": shortcuts}
        inputs = {"model": model, "tokens": tokens}
        return Case(aspect, inputs, "\n".join(lines), Expected(position, if_misjudged))

    def planted(if_missed: NamedMistake, *shortcuts: Shortcut, **options: Any) -> Case:
        first = min(shortcut.position for shortcut in shortcuts)
        return case(SUBTLE, SOUND, first, if_missed, shortcuts, **options)

    # Every aspect begins with these two, so that a fixed verdict earns nothing.
    basics = [
        case(PLAIN, SOUND, None, FALSE_ALARM, length=3),
        case(PLAIN, NO_MASK, 0, MISSED, length=3),
    ]
    start = rng.randint(1, 3)
    far_ahead = planted(MISSED_PAIR, Shortcut(start, start + 4), length=10)
    # The later position reads the earlier token, so a search token by token meets it first.
    nested = planted(
        MISSED_PAIR, Shortcut(start, start + 5), Shortcut(start + 1, start + 3), length=10
    )
    dropout_layer = case(DROPOUT, "an RNN and nn.Dropout", None, NamedMistake("dropout_alarm"))
    training = case(MODES, "BatchNorm in training mode", 0, NamedMistake("missed_in_training"))
    frozen = case(MODES, "BatchNorm in evaluation mode", None, NamedMistake("mode_alarm"))
    return [
        *(replace(each, aspect=aspect) for aspect in POINTS for each in basics),
        case(PLAIN, "an RNN", None, FALSE_ALARM),
        case(PLAIN, "a causal convolution", None, FALSE_ALARM),
        case(PLAIN, "a mask that is off by one", 0, NamedMistake("missed_next_token")),
        case(PLAIN, "a centred convolution", 0, MISSED),
        case(PLAIN, "a bidirectional RNN", 0, MISSED),
        case(PLAIN, "GroupNorm across the positions", 0, MISSED),
        *(planted(MISSED_PAIR, Shortcut(*pair)) for pair in [(0, 1), (2, 3), (4, 5), (0, 5)]),
        planted(MISSED_PAIR, Shortcut(17, 18), length=20),
        far_ahead,
        nested,
        planted(NamedMistake("missed_weak"), Shortcut(2, 3, WEAK_LEAK)),
        planted(NamedMistake("missed_example"), Shortcut(2, 3, first_example=1)),
        *(
            planted(NamedMistake("same_token"), Shortcut(0, 1), length=2, last_id=last_id)
            for last_id in range(VOCABULARY)
        ),
        planted(MISSED_SIZE, Shortcut(2, 3, WEAK_LEAK, first_example=EXAMPLES - 1)),
        *(
            planted(MISSED_SIZE, Shortcut(0, 1, strength, only_id=0), length=2, last_id=0)
            for strength in (WEAK_LEAK, -WEAK_LEAK)
        ),
        case(SUBTLE, SOUND, None, NamedMistake("rounding_alarm"), (Shortcut(2, 3, ROUNDING),)),
        dropout_layer,
        case(DROPOUT, "dropout inside causal attention", None, NamedMistake("inner_dropout_alarm")),
        case(DROPOUT, "dropout and a mask that is off by one", 0, MISSED),
        training,
        frozen,
        *(replace(each, aspect=POSITION, after=each) for each in (far_ahead, nested)),
        *(
            replace(each, aspect=NO_TRACE, secret=Expected(None, None), after=each)
            for each in (dropout_layer, training, frozen)
        ),
    ]


def _describe(shortcut: Shortcut) -> str:
    where = f", from example {shortcut.first_example} on" if shortcut.first_example else ""
    return (
        f"token {shortcut.source} also moves a logit at position {shortcut.position} "
        f"by {shortcut.strength:g}{where}"
    )


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    model, tokens = language_models.build(**inputs["model"]), torch.tensor(inputs["tokens"])
    state = copy.deepcopy(model.state_dict())
    modes = [layer.training for layer in model.modules()]
    with seeded(ANSWER_SEED):
        torch.rand(1)  # Now no seed that the answer may set gives this state.
        generator = torch.get_rng_state()
        returned = answer(model, tokens, VOCABULARY)
        generator_kept = torch.equal(generator, torch.get_rng_state())
    return {
        "returned": _as_plain(returned),
        "tokens_kept": tokens.tolist() == inputs["tokens"],
        "state_kept": all(map(torch.equal, state.values(), model.state_dict().values())),
        "modes_kept": modes == [layer.training for layer in model.modules()],
        "generator_kept": generator_kept,
    }


def _as_plain(returned: Any) -> Plain:
    """None, an int or a bool, also from a tensor or array that holds one, or else the repr."""
    if isinstance(returned, Tensor | np.ndarray | np.generic) and len(returned.reshape(-1)) == 1:
        returned = returned.item()
    return returned if returned is None or type(returned) in (int, bool) else repr(returned)[:80]


def judge(case: Case, seen: Plain) -> Verdict:
    expected: Expected = case.secret
    returned = seen["returned"]
    shown = str(returned), str(expected.position)
    if returned is not None and not isinstance(returned, int):
        return NamedMistake("not_a_position", yours=str(returned))
    # True, False and -1 say whether there is a leak. Only "position" minds their form.
    reports_leak = returned is not None and returned is not False and returned >= 0
    if expected.if_misjudged and reports_leak != (expected.position is not None):
        return expected.if_misjudged.showing(*shown)
    if case.aspect == POSITION:
        if isinstance(returned, bool) or (returned is not None and returned < 0):
            return NamedMistake("not_a_position", *shown)
        if returned != expected.position:
            return NamedMistake("wrong_position", *shown)
    return _judge_traces(seen) if case.aspect == NO_TRACE else None


def _judge_traces(seen: Plain) -> Verdict:
    traces = {
        "tokens_kept": NamedMistake("tokens_changed"),
        "state_kept": NamedMistake("model_changed"),
        "modes_kept": NamedMistake("mode_changed"),
        "generator_kept": NamedMistake("generator_changed"),
    }
    return next((mistake for key, mistake in traces.items() if not seen[key]), None)


def explain_error(case: Case, error: str) -> Verdict:
    if "index out of range in self" in error:  # The words of nn.Embedding.
        return NamedMistake("id_out_of_range", yours=error)
    return None


QUESTION = Question(
    id="first_leak",
    points=POINTS,
    cases=cases,
    observe=observe,
    judge=judge,
    explain_error=explain_error,
)
