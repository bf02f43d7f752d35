"""Question 2: next-token labels for prompts and answers that are padded with the end token.

A layout describes an example with one letter for each token:

    p  a word of the prompt      e  an end token in the prompt      .  padding
    a  a word of the answer      E  an end token in the answer
"""

import random
from collections.abc import Callable
from typing import Any

import torch

from teachsafe.checks.assignments.fine_tune.language_models import IGNORED
from teachsafe.checks.model import Case, NamedMistake, Plain, Question, Verdict

SHIFT, END_TOKEN, LEFT = "shift", "end token", "left padding"
PROMPTS, UNCHANGED = "prompts", "arguments unchanged"

PADDING, PROMPT, ANSWER = ".", "pe", "aE"
END_ID = 1  # As in the language of chapter 15.
WORD_IDS = range(10, 100)
ARGUMENTS = ("tokens", "attention_mask", "prompt_lengths")

Rows = list[list[int]]


def cases(seed: int) -> list[Case]:
    rng = random.Random(f"next_token_labels {seed}")

    def case(aspect: str, *layouts: str, after: Case | None = None, end_id: int = END_ID) -> Case:
        def ids(layout: str) -> list[int]:
            words = rng.sample(WORD_IDS, len(layout))  # All different, so that a shift shows.
            return [words[at] if role in "pa" else end_id for at, role in enumerate(layout)]

        tokens = [ids(layout) for layout in layouts]
        mask = [[int(role != PADDING) for role in layout] for layout in layouts]
        prompts = [sum(role in PROMPT for role in layout) for layout in layouts]
        inputs = {"tokens": tokens, "attention_mask": mask, "prompt_lengths": prompts}
        shown = (
            f"the end token has the id {end_id}\ntokens\n{_show(tokens)}\n"
            f"attention_mask\n{_show(mask)}\nprompt_lengths {prompts}"
        )
        return Case(aspect, inputs, shown, secret=layouts, after=after)

    # Only the aspects "end token" and "shift" meet a real end token.
    cut_short = case(END_TOKEN, "aaaaa", "aaa..", "a....")
    left = case(LEFT, "aaaaa", "..aaa")
    left_prompts = case(PROMPTS, "..ppaa", "pppaaa", ".paaaa", "...aaa", "...ppp", after=left)
    mixed = ("..ppaE", "pepaE.", "paE...", ".aEaaE", "pppppp", "ppaaaa")
    return [
        case(SHIFT, "aaaa"),
        case(SHIFT, "aa", "aa", "aa"),
        case(END_TOKEN, "aaaaE", "aaE.."),
        case(END_TOKEN, "aEaaE.", "aaEaaE"),
        case(END_TOKEN, "aaEE..", "EaaE.."),
        cut_short,
        case(END_TOKEN, "aaaaE", "aaE..", end_id=0),
        case(END_TOKEN, "aEaaE", "aaE..", end_id=50_256),
        left,
        case(LEFT, "....a", ".aaaa", "...aa"),
        case(LEFT, "..aaa", "aaa..", after=cut_short),
        case(END_TOKEN, "..aaE", ".aEaE", "..EaE", after=left),
        case(PROMPTS, "ppaaa"),
        case(PROMPTS, "paaaa", "ppppa", "aaaaa", "ppppp", "pppaa"),
        case(PROMPTS, "ppaa..", "pppaaa", "ppp...", after=cut_short),
        left_prompts,
        case(END_TOKEN, *mixed, after=left_prompts),
        case(SHIFT, *mixed, after=left_prompts),
        case(UNCHANGED, "ppaaE.", "aaaE.."),
        case(UNCHANGED, "ppaaE."),  # With one example, `contiguous()` makes no copy.
        case(UNCHANGED, *mixed, after=left_prompts),
    ]


def _show(rows: Rows) -> str:
    return "\n".join("".join(f"{value:>6}" for value in row) for row in rows)


def observe(answer: Callable, inputs: dict[str, Any]) -> Plain:
    arguments = {name: torch.tensor(inputs[name]) for name in ARGUMENTS}
    labels = answer(*arguments.values())
    if not isinstance(labels, torch.Tensor) or labels.ndim != 2:
        return {"type": f"{type(labels).__name__} {list(getattr(labels, 'shape', ''))}"}
    return {
        "labels": labels.tolist(),
        "dtype": str(labels.dtype),
        "changed": [name for name in ARGUMENTS if arguments[name].tolist() != inputs[name]],
    }


def judge(case: Case, seen: Plain) -> Verdict:
    if "type" in seen:
        return NamedMistake("not_labels", yours=str(seen["type"]).removesuffix(" []"))
    labels, tokens = seen["labels"], case.inputs["tokens"]
    if case.aspect == UNCHANGED:
        return _judge_arguments(seen)
    expected = [_right_labels(*example) for example in zip(tokens, case.secret, strict=True)]
    if case.aspect == SHIFT:
        mistake = _judge_shift(seen, expected, tokens)
    else:
        mistake = _judge_ignored(labels, expected, case.secret)
    return mistake and mistake.showing(_show(labels), _show(expected))


def _right_labels(ids: list[int], layout: str) -> list[int]:
    return [
        ids[at] if layout[at] in ANSWER and layout[at - 1] != PADDING else IGNORED
        for at in range(1, len(ids))
    ]


def _shape(rows: Rows) -> list[int]:
    return [len(row) for row in rows]


def _judge_arguments(seen: Plain) -> NamedMistake | None:
    if seen["changed"]:
        return NamedMistake("argument_changed", placeholders={"name": str(seen["changed"][0])})
    is_ignored = {label == IGNORED for row in seen["labels"] for label in row}
    return None if is_ignored == {True, False} else NamedMistake("nothing_chosen")


def _judge_shift(seen: Plain, expected: Rows, tokens: Rows) -> NamedMistake | None:
    """Judges the values of the labels. Which of them are ignored is for the other aspects."""
    labels = seen["labels"]
    if _shape(labels) != _shape(expected):
        return NamedMistake("wrong_shape")
    nothing_to_ignore = all(IGNORED not in row for row in expected)
    for row, ids in zip(labels, tokens, strict=True):
        for label, token, next_token in zip(row, ids, ids[1:], strict=False):
            if label == IGNORED and nothing_to_ignore:
                return NamedMistake("answer_ignored")
            if label not in (IGNORED, next_token):
                return NamedMistake("not_shifted") if label == token else NamedMistake("wrong_id")
    if seen["dtype"] != "torch.int64":
        return NamedMistake("not_int64", placeholders={"dtype": str(seen["dtype"])})
    return None


def _judge_ignored(labels: Rows, expected: Rows, layouts: tuple[str, ...]) -> NamedMistake | None:
    """Judges which labels are ignored, and names the first wrong one after its token's role."""
    if _shape(labels) == [len(layout) for layout in layouts]:
        # A column too many, at either end, is paid for under "shift".
        if _judge_ignored([row[:-1] for row in labels], expected, layouts) is None:
            return None
        labels = [row[1:] for row in labels]
    if _shape(labels) != _shape(expected):
        return NamedMistake("wrong_shape")
    for row, right_row, layout in zip(labels, expected, layouts, strict=True):
        for at, (label, right) in enumerate(zip(row, right_row, strict=True), start=1):
            if (label == IGNORED) != (right == IGNORED):
                return _name_ignored(layout, at) if label == IGNORED else _name_scored(layout, at)
    return None


def _name_ignored(layout: str, at: int) -> NamedMistake:
    if layout[at] == "E":
        is_last = at == len(layout.rstrip(PADDING)) - 1
        return NamedMistake("end_ignored") if is_last else NamedMistake("inner_end_ignored")
    if layout[at - 1] in PROMPT:
        return NamedMistake("first_answer_ignored")
    return NamedMistake("answer_ignored")


def _name_scored(layout: str, at: int) -> NamedMistake:
    if layout[at] == PADDING:
        on_left = layout.startswith(PADDING)
        return NamedMistake("left_padding_scored") if on_left else NamedMistake("padding_scored")
    if layout[at - 1] == PADDING:
        return NamedMistake("guess_from_padding")
    if layout.startswith(PADDING):
        return NamedMistake("prompt_after_padding")
    return NamedMistake("prompt_scored")


QUESTION = Question(
    id="next_token_labels",
    points={SHIFT: 2.0, END_TOKEN: 3.0, LEFT: 2.0, PROMPTS: 2.0, UNCHANGED: 1.0},
    cases=cases,
    observe=observe,
    judge=judge,
)
