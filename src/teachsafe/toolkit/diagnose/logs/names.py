"""The one table of column names. It serves every framework."""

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
def words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(loss(?:es)?)", r" \1 ", spaced)))


def has(name: str, kind: str) -> bool:
    return not WORDS[kind].isdisjoint(words(name))


def is_loss(name: str) -> bool:
    return (has(name, "loss") or has(name, "other loss")) and not has(name, "no loss")


def is_whole(name: str) -> bool:
    """True of "val_loss_epoch", but not of "val_box_loss", which is one term of a loss."""
    general = ("loss", "train", "validation", "test", "whole", "how often")
    return all(any(word in WORDS[kind] for kind in general) for word in words(name))


def role(name: str) -> str:
    return next((kind for kind in ("validation", "test") if has(name, kind)), "train")


def is_gradient_norm(name: str) -> bool:
    return bool(re.search(r"grad(ient)?s?\d*norm|^gnorm", "".join(words(name))))


def counter_rank(name: str) -> int | None:
    bare = " ".join(word for word in words(name) if word not in ("train", "trainer"))
    return COUNTERS.index(bare) if bare in COUNTERS else None


def is_label(name: str) -> bool:
    return name.lower() in LABELS


def is_nameless(name: str) -> bool:
    """A column that holds the loss only if no other does, such as TensorBoard's "Value"."""
    bare = " ".join(words(name))
    return bool(re.fullmatch(r"value|column \d+", bare)) or (
        len(words(name)) == 1 and any(has(name, kind) for kind in ("train", "validation", "test"))
    )
