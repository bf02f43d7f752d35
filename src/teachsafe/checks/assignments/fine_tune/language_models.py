"""Tiny next-token models. They differ in the one layer that mixes the positions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from teachsafe.checks.assignments.fine_tune.generators import seeded

VOCABULARY, WIDTH = 13, 8
IGNORED = -100  # The label that cross-entropy skips.
DROPOUT = 0.25
CONFIDENT_LOGIT = 20.0  # Leaves the other tokens almost no probability.


class Attention(nn.Module):
    """One head, in which a position sees up to `ahead` later ones."""

    def __init__(self, ahead: int = 0, dropout: float = 0.0) -> None:
        super().__init__()
        self.ahead, self.dropout = ahead, dropout
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        visible = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril(self.ahead)
        queries, keys, values = self.qkv(x).chunk(3, dim=-1)
        dropout = self.dropout if self.training else 0.0
        return F.scaled_dot_product_attention(queries, keys, values, visible, dropout)


class Recurrent(nn.Module):
    def __init__(self, bidirectional: bool = False) -> None:
        super().__init__()
        outputs = WIDTH // 2 if bidirectional else WIDTH
        self.rnn = nn.RNN(WIDTH, outputs, batch_first=True, bidirectional=bidirectional)

    def forward(self, x: Tensor) -> Tensor:
        return self.rnn(x)[0]


class AlongPositions(nn.Sequential):
    """Runs layers that expect the positions in the last dimension."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT).mT


def _convolution(left: int, right: int) -> nn.Module:
    padding = nn.ConstantPad1d((left, right), 0.0)
    return AlongPositions(padding, nn.Conv1d(WIDTH, WIDTH, kernel_size=left + 1 + right))


def _batch_norm() -> nn.Module:
    # Behind an RNN, the statistics also move if a test only swaps tokens among the examples.
    return nn.Sequential(Recurrent(), AlongPositions(nn.BatchNorm1d(WIDTH)))


# The names complete the words "a model with" in a report.
MIXERS: dict[str, Callable[[], nn.Module]] = {
    "causal attention": Attention,
    "an RNN": Recurrent,
    "a causal convolution": lambda: _convolution(left=2, right=0),
    "attention without a mask": lambda: Attention(ahead=1000),
    "a mask that is off by one": lambda: Attention(ahead=1),
    "a bidirectional RNN": lambda: Recurrent(bidirectional=True),
    "a centred convolution": lambda: _convolution(left=1, right=1),
    "GroupNorm across the positions": lambda: AlongPositions(nn.GroupNorm(1, WIDTH)),
    "an RNN and nn.Dropout": lambda: nn.Sequential(Recurrent(), nn.Dropout(DROPOUT)),
    "dropout inside causal attention": lambda: Attention(dropout=DROPOUT),
    "dropout and a mask that is off by one": lambda: Attention(ahead=1, dropout=DROPOUT),
    "BatchNorm in training mode": _batch_norm,
    "BatchNorm in evaluation mode": lambda: _batch_norm().eval(),
}


class Shortcut(NamedTuple):
    """A planted leak. It raises the logit of a later token, so any change of that token shows."""

    position: int
    source: int
    strength: float = 2 * CONFIDENT_LOGIT  # By default it decides the model's guess.
    first_example: int = 0  # The examples before this one do not leak.
    only_id: int | None = None  # Only this id's logit moves, so it moves in one direction.


class NextTokenModel(nn.Module):
    """Maps ids of shape (example, position) to logits of shape (example, position, token)."""

    def __init__(self, mixer: nn.Module, shortcuts: Sequence[Shortcut]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.mixer = mixer
        self.head = nn.Linear(WIDTH, VOCABULARY)
        self.shortcuts = shortcuts

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        logits = self.head(x + self.mixer(x))
        if self.shortcuts:
            # A weak leak then shows in the logits alone, on every seed, and in no probability.
            logits[..., 0] += CONFIDENT_LOGIT
        for position, source, strength, first, only_id in self.shortcuts:
            if source < tokens.shape[1]:  # A test may pass only the start of each example.
                leaked = F.one_hot(tokens[first:, source].long(), VOCABULARY)
                if only_id is not None:
                    leaked = leaked * (torch.arange(VOCABULARY) == only_id)
                logits[first:, position] += strength * leaked
        return logits


def build(mixer: str, seed: int, shortcuts: Sequence[Shortcut] = ()) -> NextTokenModel:
    """The model with that entry of MIXERS. One seed always gives the same weights."""
    with seeded(seed):
        return NextTokenModel(MIXERS[mixer](), shortcuts)
