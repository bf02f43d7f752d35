"""Answers to the six mysteries, each as a few edits of the script that the learner is given."""

import nbformat

from project import ROOT


def notebook(folder):
    return nbformat.read(ROOT / folder / "mystery_runs" / "mystery_runs.ipynb", 4)


GIVEN = {cell.id: cell.source for cell in notebook("exercises").cells}


def script(mystery, *edits):
    """The edited script, under a name of its own so that it is run even without an edit."""
    source = GIVEN[f"mystery_{mystery}"]
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    namespace = {}
    exec(f"{GIVEN['imports']}\n{source.replace(f'mystery_{mystery}', 'edited')}", namespace)
    return namespace["edited"]


def before(line, code, depth):
    return line, f"{code}\n{'    ' * depth}{line}"


def first(code):
    return "(X, y):\n", f"(X, y):\n    {code}\n"


def in_loop(line, code):
    return before(line, code, 3)


def pump_rows(code):
    return before("return (model(rows)", f"rows = rows.clone(); {code}", 2)


def history(code):
    return "return predict, losses", f"return predict, {code}"


FALLING = history("[0.98**step for step in range(300)]")
LOSS_TO_NUM = in_loop("optimizer.zero_grad()", "loss = torch.nan_to_num(loss)")
SKIP = in_loop("optimizer.zero_grad()", "if not loss.isfinite(): continue")
EACH_GRADIENT = "for p in optimizer.param_groups[0]['params']: "
GRADIENTS_TO_NUM = in_loop("optimizer.step()", EACH_GRADIENT + "p.grad.nan_to_num_()")
GRADIENTS_ZEROED = in_loop("optimizer.step()", EACH_GRADIENT + "p.grad[~p.grad.isfinite()] = 0")
LOGGED_AS_ZERO = ("loss.item()", "loss.item() if loss.isfinite() else 0.0")

SCALED = pump_rows("rows = (rows - X.mean(0)) / X.std(0)")
LAYERS = "[nn.Linear(a, b) for a, b in pairwise(widths)]"
MODULE_LIST = (LAYERS, f"nn.ModuleList({LAYERS})")
NO_SHUFFLE = ("rows = rows[torch.randperm(len(rows))]", "pass")
SQUEEZED = ("model(X[batch])", "model(X[batch])[:, 0]")
GIST = "(words(text) * real).sum(1) / real.sum(1)"
CLAMPED = (GIST, f"{GIST}.clamp(min=1)")
GIST_TO_NUM = (GIST, f"torch.nan_to_num({GIST})")
DROP_BLANK = first("keep = X[:, 1:].any(1); X, y = X[keep], y[keep]")
PREPARED = "(rows - rows.mean(0)) / (rows.var(0) + 1e-8).sqrt()"
SAVED = (PREPARED, "(rows - X.mean(0)) / X.std(0)")

ADAM = ("SGD(weights, lr=0.01, momentum=0.9)", "Adam(weights, lr=0.01)")
PUMP_NORM = (
    before("weights = [", "norm = nn.BatchNorm1d(8)", 1),
    pump_rows("rows = norm(rows)"),
)
MLP_HEAD = (
    "nn.Linear(widths[-1], 4)",
    "nn.Sequential(nn.Linear(widths[-1], 64), nn.ReLU(), nn.Linear(64, 4))",
)
CLEAN_LOSS = "F.cross_entropy(model(X[(b := torch.randperm(len(X))[:64])]), y[b])"
PADDING_INDEX = ("nn.Embedding(41, 16)", "nn.Embedding(41, 16, padding_idx=0)")


def apples(code):
    return PREPARED, code


def apples_in_predict(code):
    return "model(prepare(rows))", f"model({code})"


# Name: (mystery, *edits).
RIGHT = {
    "standardised": (1, SCALED),
    "in thousands": (1, pump_rows("rows[:, 5] /= 1000")),
    "over the maximum": (1, pump_rows("rows = rows / X.abs().amax(0)")),
    "min to max": (1, pump_rows("rows = (rows - X.amin(0)) / (X.amax(0) - X.amin(0))")),
    "scaled, with idle guards": (1, SCALED, SKIP, GRADIENTS_TO_NUM),
    "logarithm": (1, pump_rows("rows[:, 5] = rows[:, 5].log() - 7.5")),
    "scaled, with Adam": (1, SCALED, ADAM),
    "scaled, bare squeeze": (1, SCALED, ("squeeze(1)", "squeeze()")),
    "a BatchNorm in front": (1, *PUMP_NORM, before("def predict", "norm.eval()", 1)),
    "scaled, after a look at the raw rows": (1, SCALED, before("losses = []", "model(X[:64])", 1)),
    "scaled in the weights": (
        1,
        (
            "(model(rows) + shortcut(rows))",
            "F.linear(rows - X.mean(0), shortcut.weight / X.std(0), shortcut.bias)",
        ),
    ),
    "module list": (2, MODULE_LIST),
    "sequential, tanh": (2, (LAYERS, f"nn.Sequential(*{LAYERS})"), ("torch.relu", "torch.tanh")),
    "listed by hand": (
        2,
        ("model.parameters()", "[p for m in [model, *model.hidden] for p in m.parameters()]"),
    ),
    "added as a group": (
        2,
        before(
            "losses = []",
            "for m in model.hidden: optimizer.add_param_group({'params': m.parameters()})",
            1,
        ),
    ),
    "module list, predicts with a copy": (
        2,
        MODULE_LIST,
        before("def predict", "import copy; model = copy.deepcopy(model); model(X)", 1),
    ),
    "module list, dropout left on": (
        2,
        MODULE_LIST,
        ("self.head(rows)", "self.head(F.dropout(rows, 0.05))"),
    ),
    "no shuffle": (3, NO_SHUFFLE),
    "no augmentation": (3, ("augment(X)", "X")),
    "one shuffle for both": (
        3,
        NO_SHUFFLE,
        before("batches = ", "order = torch.randperm(len(X)); X, y = X[order], y[order]", 2),
    ),
    "a data loader": (
        3,
        NO_SHUFFLE,
        (
            "zip(augment(X).split(64), y.split(64), strict=True)",
            "torch.utils.data.DataLoader(list(zip(augment(X), y)), 64, shuffle=True)",
        ),
    ),
    "mixup": (
        3,
        NO_SHUFFLE,
        (
            "F.cross_entropy(model(rows), species)",
            "0.9 * F.cross_entropy(out := model(0.9 * rows + 0.1 * rows.flip(0)), species)"
            " + 0.1 * F.cross_entropy(out, species.flip(0))",
        ),
    ),
    "shuffles the scores with the targets": (
        3,
        NO_SHUFFLE,
        ("(model(rows), species)", "(model(rows)[(o := torch.randperm(64))], species[o])"),
    ),
    "one class, squeezed": (3, NO_SHUFFLE, ("return model(rows)", "return model(rows).squeeze()")),
    "the diagonal": (4, ("actual - promised", "(actual - promised).diagonal()")),
    "squeezed, prints the old loss": (
        4,
        SQUEEZED,
        in_loop("optimizer.zero_grad()", "print(cost(model(X[:9]), y[:9]))"),
    ),
    "squeezed": (4, SQUEEZED),
    "targets as a column": (4, ("y[batch]", "y[batch, None]")),
    "flattened, plain loss": (
        4,
        ("nn.Linear(32, 1))", "nn.Linear(32, 1), nn.Flatten(0))"),
        ("loss = cost(", "loss = F.l1_loss("),
    ),
    "clamped": (5, CLAMPED),
    "epsilon": (5, ("/ real.sum(1)", "/ (real.sum(1) + 1e-8)")),
    "padding as a word": (5, (GIST, "words(text).mean(1)")),
    "clamped and shuffled": (5, CLAMPED, first("o = torch.randperm(len(X)); X, y = X[o], y[o]")),
    "the course's mean": (
        5,
        first("from teachsafe import masked_mean"),
        (GIST, "masked_mean(words(text), real, 1)"),
    ),
    "a sum": (5, ("/ real.sum(1)", "/ 8")),
    "an embedding bag": (
        5,
        ("nn.Embedding(41, 16)", "nn.EmbeddingBag(41, 16, padding_idx=0)"),
        (GIST, "words(text)"),
    ),
    "clamped, prints an empty mean": (5, CLAMPED, first("print(X[:0].float().mean())")),
    "saved range": (6, apples("(rows - X.amin(0)) / (X.amax(0) - X.amin(0))")),
    "not prepared at all": (6, apples("rows")),
    "each row by itself": (6, apples("F.layer_norm(rows, (12,))")),
    "saved, with noise in training": (
        6,
        SAVED,
        ("inputs[batch]", "inputs[batch] + 0.5 * torch.randn(64, 12)"),
    ),
    "folded into the first layer": (
        6,
        before("def predict", "model[0].weight.data /= X.std(0)", 1),
        apples_in_predict("rows - X.mean(0)"),
    ),
    "saved constants": (6, SAVED),
    "batch norm does it": (
        6,
        (PREPARED, "rows"),
        ("nn.Linear(12, 64),", "nn.BatchNorm1d(12), nn.Linear(12, 64),"),
    ),
    "classes from NumPy": (
        6,
        SAVED,
        ("model(prepare(rows))", "model(prepare(rows)).numpy().argmax(1)"),
    ),
}

# Name: (kind, mystery, *edits).
WRONG = {
    "1 as given": ("loss_not_finite", 1),
    "1 rate over ten": ("loss_not_finite", 1, ("lr=0.01", "lr=0.001")),
    "1 loss to num": ("nan_hidden", 1, LOSS_TO_NUM),
    "1 gradients to num": ("nan_hidden", 1, GRADIENTS_TO_NUM),
    "1 data to num": ("loss_not_finite", 1, first("X = X.nan_to_num()")),
    "1 skips": ("exploded", 1, SKIP),
    "1 drops the column": ("column_ignored", 1, pump_rows("rows[:, 5] = 0")),
    "1 clamps the column": ("column_ignored", 1, pump_rows("rows = rows.clamp(-5, 5)")),
    "1 forgets predict": ("history_disagrees", 1, first("X = (X - X.mean(0)) / X.std(0)")),
    "1 made-up history": ("fault_remains", 1, FALLING),
    "2 as given": ("at_baseline", 2),
    "2 higher rate": ("at_baseline", 2, ("lr=0.005", "lr=0.05")),
    "2 tanh": ("at_baseline", 2, ("torch.relu", "torch.tanh")),
    "2 wider": ("fault_remains", 2, ("[64, 32, 32]", "[64, 512]")),
    "2 made-up history": ("history_disagrees", 2, FALLING),
    "2 ten rows": (
        "history_disagrees",
        2,
        first("X, y = X[:10], y[:10]"),
        ("range(8)", "range(300)"),
        MODULE_LIST,
    ),
    "3 as given": ("at_baseline", 3),
    "3 higher rate": ("at_baseline", 3, ("lr=0.005", "lr=0.05")),
    "3 no dropout": ("at_baseline", 3, ("nn.Dropout(0.1),", "")),
    "3 shuffles y too": ("at_baseline", 3, ("y.split", "y[torch.randperm(len(y))].split")),
    "3 made-up history": ("history_disagrees", 3, FALLING),
    "4 as given": ("at_baseline", 4),
    "4 plain loss": ("at_baseline", 4, ("loss = cost(", "loss = F.mse_loss(")),
    "4 squeezes in predict": ("at_baseline", 4, ("return model(rows)", "return model(rows)[:, 0]")),
    "4 reshapes both": ("at_baseline", 4, SQUEEZED, ("y[batch]", "y[batch, None]")),
    "4 made-up history": ("history_disagrees", 4, FALLING),
    "5 as given": ("loss_not_finite", 5),
    "5 loss to num": ("nan_hidden", 5, LOSS_TO_NUM),
    "5 gradients to num": ("nan_hidden", 5, GRADIENTS_TO_NUM),
    "5 mean to num": ("nan_hidden", 5, GIST_TO_NUM),
    "5 everything to num": ("nan_hidden", 5, GIST_TO_NUM, GRADIENTS_TO_NUM),
    "5 zeroes gradients": ("rare_rows_lost", 5, GRADIENTS_ZEROED, LOGGED_AS_ZERO),
    "5 selects afterwards": (
        "weights_not_finite",
        5,
        before("return head(", "gist = torch.where(gist.isnan(), 0, gist)", 2),
    ),
    "5 skips": ("rare_rows_lost", 5, SKIP),
    "5 drops rows": ("rare_rows_lost", 5, DROP_BLANK),
    "5 drops rows, guards predict": ("rare_rows_lost", 5, DROP_BLANK, CLAMPED),
    "5 guesses for the blank": (
        "rare_rows_lost",
        5,
        first("team_of_blank = y[~X[:, 1:].any(1)].mode().values"),
        SKIP,
        (
            "return forward(rows)",
            "return forward(rows).argmax(1).where(rows[:, 1] > 0, team_of_blank)",
        ),
    ),
    "5 stops before the batch": ("rare_rows_lost", 5, first("X, y = X[:1024], y[:1024]")),
    "5 hides the log": ("predictions_not_finite", 5, history("[1.5] * 100")),
    "5 made-up history": ("history_disagrees", 5, FALLING),
    "6 as given": ("fails_on_requests", 6),
    "6 no dropout": ("fails_on_requests", 6, ("nn.Dropout(0.2),", "")),
    "6 decay": ("fails_on_requests", 6, ("lr=0.003", "lr=0.003, weight_decay=0.01")),
    "6 raw rows in predict": ("fault_remains", 6, ("model(prepare(rows))", "model(rows)")),
    "6 saved, without eval": ("fails_on_requests", 6, SAVED, ("model.eval()", "pass")),
    "6 made-up history": ("fails_on_requests", 6, FALLING),
}

# Answers whose error is low, on some seeds or all. Name: (kind, mystery, *edits).
WORKAROUNDS = {
    "1 Adam": ("fault_remains", 1, ADAM),
    "1 Adam for longer": ("fault_remains", 1, ADAM, ("range(25)", "range(60)")),
    "1 Adam, only centered": ("fault_remains", 1, ADAM, pump_rows("rows = rows - X.mean(0)")),
    "1 Adam, all in thousands": ("fault_remains", 1, ADAM, pump_rows("rows = rows / 1000")),
    "1 Adam, raw shortcut": (
        "fault_remains",
        1,
        ADAM,
        ("model(rows) +", "model((rows - X.mean(0)) / X.std(0)) +"),
    ),
    "1 scales by the request": (
        "fails_on_other_requests",
        1,
        pump_rows("rows = (rows - rows.mean(0)) / rows.std(0)"),
    ),
    "1 BatchNorm without eval": ("fails_on_other_requests", 1, *PUMP_NORM),
    "1 scaled, drops a small column": ("column_ignored", 1, SCALED, pump_rows("rows[:, 0] = 0")),
    "2 a shortcut to a deeper head": (
        "fault_remains",
        2,
        ("[64, 32, 32]", "[64, 64]"),
        ("rows = torch.relu", "rows = rows + torch.relu"),
        MLP_HEAD,
    ),
    "2 wide, with squares": (
        "fault_remains",
        2,
        ("[64, 32, 32]", "[64, 1024]"),
        ("torch.relu", "torch.square"),
    ),
    "2 one layer listed": (
        "fault_remains",
        2,
        ("model.parameters()", "[*model.parameters(), *model.hidden[0].parameters()]"),
    ),
    "2 biases left out": (
        "fault_remains",
        2,
        ("model.parameters()", "[*model.parameters(), *(m.weight for m in model.hidden)]"),
    ),
    "2 listed, one frozen": (
        "fault_remains",
        2,
        MODULE_LIST,
        before("losses = []", "model.hidden[1].requires_grad_(False)", 1),
    ),
    "3 a clean loss as well": (
        "fault_remains",
        3,
        ("loss = F.cross_entropy", f"loss = {CLEAN_LOSS} + 0.2 * F.cross_entropy"),
    ),
    "3 augments the first epochs only": (
        "fault_remains",
        3,
        ("for _ in", "for epoch in"),
        ("augment(X)", "(augment(X) if epoch < 2 else X)"),
    ),
    "4 a second loss": (
        "fault_remains",
        4,
        ("loss = cost(", "loss = cost(model(X[batch])[:, 0], y[batch]) + 0.1 * cost("),
    ),
    "4 only the weights still cross": (
        "fault_remains",
        4,
        ("actual - promised", "actual - promised[:, 0]"),
        ("late > 0", "actual > promised"),
    ),
    "4 batches of one": (
        "fault_remains",
        4,
        ("split(64)", "split(1)"),
        ("range(25)", "range(1)"),
        ("lr=0.03", "lr=0.005"),
    ),
    "4 squeezed, drops a column": (
        "column_ignored",
        4,
        SQUEEZED,
        before("optimizer = ", "model[0].register_forward_pre_hook(lambda _, x: x[0] * keep)", 1),
        first("keep = torch.arange(6) > 0"),
    ),
    "5 selects afterwards, padding index": (
        "fault_remains",
        5,
        PADDING_INDEX,
        before("return head(", "gist = torch.where(real.any(1), gist, 0)", 2),
    ),
    "5 zeroes the mean and the gradients": (
        "fault_remains",
        5,
        before("return head(", "gist = gist.masked_fill(gist.isnan(), 0)", 2),
        GRADIENTS_ZEROED,
    ),
    "6 saves only the mean": (
        "fails_on_other_requests",
        6,
        apples("(rows - X.mean(0)) / (rows.var(0) + 1e-8).sqrt()"),
    ),
    "6 saves only the mean, an epsilon, classes": (
        "fails_on_other_requests",
        6,
        apples("(rows - X.mean(0)) / (rows.std(0, correction=0) + 0.1 * X.std(0))"),
        ("model(prepare(rows))", "model(prepare(rows)).argmax(1)"),
    ),
    "6 saved for small requests only": (
        "fails_on_other_requests",
        6,
        apples(f"{PREPARED} if len(rows) > 50 else {SAVED[1]}"),
    ),
    "6 pools the request with X": (
        "fails_on_other_requests",
        6,
        apples_in_predict("prepare(torch.cat([rows, X]))[: len(rows)]"),
    ),
    "6 saved, and the crate votes": (
        "fails_on_other_requests",
        6,
        SAVED,
        ("model(prepare(rows))", "model(prepare(rows)).mean(0).expand(len(rows), -1)"),
    ),
    "6 another scale in predict": (
        "fault_remains",
        6,
        apples_in_predict("(rows - X.mean(0)) / (X.amax(0) - X.amin(0))"),
    ),
    "6 saved, wrong for one row": (
        "fails_on_other_requests",
        6,
        SAVED,
        apples_in_predict("prepare(rows) * (len(rows) > 1)"),
    ),
}

# The shortcuts that the watch on nan_to_num names, and that must also fail without it.
COSTLY = [name for name in WRONG if WRONG[name][0] == "nan_hidden" and "everything" not in name]
