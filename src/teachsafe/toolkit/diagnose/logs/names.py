"""What a column holds, judged by its name. One table of words serves every framework."""

import re
from functools import lru_cache

# Names are split into lower-case words, so "train/box_loss" and "Train Box Loss" are alike.
WORDS = {
    "loss": {"loss", "losses"},
    "other loss": {"cost", "nll", "mse", "mae", "rmse", "ce", "bce", "crossentropy", "objective"},
    "train": {"train", "training", "trn", "tr"},
    "validation": {"val", "valid", "validation", "eval", "evaluation", "dev"},
    "test": {"test", "testing"},
    "whole": {"total", "avg", "average", "mean", "running", "value", "metrics", "history"},
    "how often": {"step", "epoch", "batch", "iter", "per"},
    "no loss": {"scale", "scaler", "weight", "coef", "best", "min", "max", "std", "time", "name"}
    | {"fn", "function", "type", "lr", "lambda"},
}
# In order of preference.
COUNTERS = ["global step", "step", "steps", "iteration", "iter", "batch", "epoch", "epochs"]
# The cells of such a column say what each row is about: "train", or "val_loss".
LABELS = ["tag", "metric", "key", "split", "phase", "mode", "stage"]


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(loss(?:es)?)", r" \1 ", spaced)))


def has_word(name: str, kind: str) -> bool:
    """Whether the name holds one of the WORDS of this kind."""
    return not WORDS[kind].isdisjoint(_words(name))


def is_loss(name: str) -> bool:
    """True of "train/loss" and "mse", but not of "loss_scale"."""
    names_a_loss = has_word(name, "loss") or has_word(name, "other loss")
    return names_a_loss and not has_word(name, "no loss")


def is_whole(name: str) -> bool:
    """True of "val_loss_epoch", but not of "val_box_loss", which is one term of a loss."""
    general = ("loss", "train", "validation", "test", "whole", "how often")
    return all(any(word in WORDS[kind] for kind in general) for word in _words(name))


def role(name: str) -> str:
    """Returns "validation" or "test" if the name says so, and otherwise "train"."""
    return next((kind for kind in ("validation", "test") if has_word(name, kind)), "train")


def is_gradient_norm(name: str) -> bool:
    """True of "grad_norm", "gradient_2_norm" and "gnorm"."""
    return bool(re.search(r"grad(ient)?s?\d*norm|^gnorm", "".join(_words(name))))


def is_counter(name: str) -> bool:
    """Whether the column counts steps or epochs."""
    return counter_rank(name) is not None


def counter_rank(name: str) -> int | None:
    """Returns the name's place in COUNTERS, or None if it is not among them."""
    bare = " ".join(word for word in _words(name) if word not in ("train", "trainer"))
    return COUNTERS.index(bare) if bare in COUNTERS else None


def is_label(name: str) -> bool:
    """Whether the column's cells say what each row is about."""
    return name.lower() in LABELS


def is_nameless(name: str) -> bool:
    """Whether the column holds the loss only if no other does, such as TensorBoard's "Value"."""
    words = _words(name)
    if re.fullmatch(r"value|column \d+", " ".join(words)):
        return True
    return len(words) == 1 and any(has_word(name, kind) for kind in ("train", "validation", "test"))
