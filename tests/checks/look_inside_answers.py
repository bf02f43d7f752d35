"""Right and wrong answers to look_inside, most of them one edit away from a plain right one."""

from ship_it_answers import edit

IMPORTS = "import copy, io, math\nimport numpy as np, torch\nfrom torch import nn\n"

STATISTICS = """
def layer_statistics(model, inputs):
    rows, handles = [], []
    saved = copy.deepcopy(model.state_dict())
    def describe(name, x):
        return {
            "name": name,
            "mean": x.mean().item(),
            "signal": x.std(0).mean().item(),
            "dead": (x == 0).all(0).float().mean().item(),
        }
    def hook_for(name):
        def hook(module, args, x):
            if isinstance(x, tuple): x = x[0]
            rows.append(describe(name, x))
        return hook
    for name, module in model.named_modules():
        if not list(module.children()):
            handles.append(module.register_forward_hook(hook_for(name)))
    try:
        with torch.no_grad(): model(inputs)
    finally:
        for handle in handles: handle.remove()
        model.load_state_dict(saved)
    return rows
"""

GLOBAL_HOOK = """
def layer_statistics(model, inputs):
    model = copy.deepcopy(model)
    names, rows = {id(m): n for n, m in model.named_modules() if not m._modules}, []
    def hook(module, args, out):
        if id(module) in names:
            x = (out if torch.is_tensor(out) else out[0]).detach().numpy().astype(float)
            x = x.reshape(len(x), -1)
            dead = np.mean(~x.any(axis=0))
            rows.append(dict(name=names[id(module)], mean=x.mean(), signal=x.std(0).mean(),
                             dead=dead, units=x.shape[1]))
    with nn.modules.module.register_module_forward_hook(hook):
        model(inputs)
    return tuple(rows)
"""

REPAIR = """
@torch.no_grad()
def repair_initialization(model, inputs):
    layers = [m for m in model.modules() if isinstance(m, (nn.Linear, nn.Conv1d, nn.Conv2d))]
    layers = [m for m in layers if m.weight.requires_grad]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
        if layer.bias is not None: layer.bias.zero_()
    def rescale(layer, args, x):
        layer.weight /= x.std(0).mean()
        return layer.forward(*args)
    handles = [layer.register_forward_hook(rescale) for layer in layers]
    model(inputs)
    for handle in handles: handle.remove()
"""

LAYER_BY_LAYER = """
def repair_initialization(model, inputs):
    layers = [m for m in model.modules() if hasattr(m, "weight") and m.weight.requires_grad]
    for layer in layers:
        layer.reset_parameters()
    def measure(layer):
        seen = []
        with layer.register_forward_hook(lambda m, a, x: seen.append(x.std(0).mean().item())):
            model(inputs)
        return seen[0]
    order = []
    handles = [m.register_forward_pre_hook(lambda m, a: order.append(m)) for m in layers]
    model(inputs)
    for handle in handles: handle.remove()
    for layer in order:
        layer.weight.data = layer.weight.data / measure(layer)
"""

RANGE_TEST = """
def range_test(model, optimizer, compute_loss, low, high, steps):
    weights = copy.deepcopy(model.state_dict())
    state = copy.deepcopy(optimizer.state_dict())
    modes = {module: module.training for module in model.modules()}
    def restore():
        model.load_state_dict(weights)
        optimizer.load_state_dict(state)
        model.zero_grad()
        for module, mode in modes.items(): module.training = mode
    pairs, best = [], math.inf
    model.train()
    try:
        for rate in np.geomspace(low, high, steps).tolist():
            for group in optimizer.param_groups: group["lr"] = rate
            optimizer.zero_grad()
            loss = compute_loss(model)
            value = loss.item()
            if not math.isfinite(value) or value > 4 * best: break
            best = min(best, value)
            pairs.append((rate, value))
            loss.backward()
            optimizer.step()
    finally:
        restore()
    return pairs
"""

# The chapter's functions, with only the changes that the new signatures need.
CHAPTER_REPAIR = """
def repair_initialization(model, inputs):
    for layer in model.modules():
        if isinstance(layer, (nn.Linear, nn.Conv2d)):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
"""

CHAPTER_RANGE_TEST = """
def range_test(model, optimizer, compute_loss, low, high, steps):
    losses = {}
    for learning_rate in torch.logspace(math.log10(low), math.log10(high), steps).tolist():
        loss = compute_loss(model)
        if not loss.isfinite():
            break
        losses[learning_rate] = loss.item()
        if loss > 4 * next(iter(losses.values())):
            break
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return list(losses.items())
"""


def namespace(source):
    names = {}
    exec(IMPORTS + source, names)
    return names


def statistics(*changes, source=STATISTICS):
    return "layer_statistics", edit(source, changes)


def repair(*changes, source=REPAIR):
    return "repair_initialization", edit(source, changes)


def sweep(*changes, source=RANGE_TEST):
    return "range_test", edit(source, changes)


SAVE = "saved = copy.deepcopy(model.state_dict())"
LOAD = "model.load_state_dict(saved)"
REMOVE = "for handle in handles: handle.remove()"
RUN = "with torch.no_grad(): model(inputs)"
IS_LAYER = "not list(module.children())"
SIGNAL = "x.std(0).mean()"
DEAD = "(x == 0).all(0)"
APPEND = "rows.append(describe(name, x))"
RETURN = "return rows"
MEASURE_LATER = "return [describe(*each) for each in rows]"

DRAW = "nn.init.kaiming_normal_(layer.weight)"
ZERO_BIAS = "if layer.bias is not None: layer.bias.zero_()"
DIVIDE = f"layer.weight /= {SIGNAL}"
CENTRE = """if layer.bias is not None: layer.bias -= x.transpose(0, 1).flatten(1).mean(1)
        for parameter in layer.parameters(): parameter /= x.std(0).mean()"""

WEIGHTS = "weights = copy.deepcopy(model.state_dict())"
STATE = "state = copy.deepcopy(optimizer.state_dict())"
LOAD_WEIGHTS = "model.load_state_dict(weights)"
LOAD_STATE = "optimizer.load_state_dict(state)"
LOAD_MODES = "for module, mode in modes.items(): module.training = mode"
RATES = "np.geomspace(low, high, steps).tolist()"
SET_RATE = 'for group in optimizer.param_groups: group["lr"] = rate'
BLOWN_UP = "not math.isfinite(value) or value > 4 * best"
CLEAR, STEP = "optimizer.zero_grad()", "optimizer.step()"
RECORD = "pairs.append((rate, value))"
TRAIN = "model.train()"
IN_LOOP = "\n            "

RIGHT = {
    "statistics plain": statistics(),
    "statistics global hook and NumPy": statistics(source=GLOBAL_HOOK),
    "statistics on a copy": statistics(
        SAVE, "model = copy.deepcopy(model)", LOAD, "pass", REMOVE, "pass"
    ),
    "statistics from clones": statistics(
        APPEND, "rows.append((name, x.clone()))", RETURN, MEASURE_LATER
    ),
    "statistics as tensors with gradients": statistics(".item()", "", RUN, "model(inputs)"),
    "statistics with other buffers": statistics(
        RUN,
        "torch.func.functional_call(model, copy.deepcopy(dict(model.named_buffers())), inputs)",
        LOAD,
        "pass",
    ),
    "statistics in inference mode": statistics("torch.no_grad()", "torch.inference_mode()"),
    "repair plain": repair(),
    "repair layer by layer": repair(source=LAYER_BY_LAYER),
    "repair orthogonal to unit variance": repair(
        "kaiming_normal_", "orthogonal_", SIGNAL, "x.std()"
    ),
    "repair centred": repair(DIVIDE, CENTRE),
    "repair to a half": repair(DRAW, "layer.weight.uniform_(-1, 1)", SIGNAL, f"2 * {SIGNAL}"),
    "repair by the input's size": repair(
        DIVIDE, "layer.weight /= (2 * args[0].square().mean()).sqrt()"
    ),
    "repair on part of the batch": repair("model(inputs)", "model(inputs[:16])"),
    "sweep plain": sweep(),
    "sweep on copies": sweep(
        WEIGHTS, f"model, optimizer = copy.deepcopy((model, optimizer)); {WEIGHTS}"
    ),
    "sweep in float32 tensors": sweep(
        RATES,
        "torch.logspace(math.log10(low), math.log10(high), steps)",
        RECORD,
        "pairs.append([rate, loss])",
    ),
    "sweep through a file": sweep(
        STATE,
        "file = io.BytesIO(); torch.save(optimizer.state_dict(), file); file.seek(0)",
        LOAD_STATE,
        "optimizer.load_state_dict(torch.load(file))",
    ),
    "sweep that keeps the gradients": sweep(
        TRAIN,
        f"{TRAIN}; gradients = [(p, p.grad) for p in model.parameters()]",
        "model.zero_grad()",
        "for p, gradient in gradients: p.grad = gradient",
    ),
    "sweep that zeroes the gradients": sweep("zero_grad()", "zero_grad(set_to_none=False)"),
    "sweep that updates before it stops": sweep(
        f"loss.backward(){IN_LOOP}{STEP}",
        "",
        "value = loss",
        f"loss.backward(); {STEP}; value = loss",
    ),
    "sweep that looks at the first loss twice": sweep(
        "    try:\n", "    try:\n        best = compute_loss(model).item()\n"
    ),
}

LAYERS, VALUES, IN_PLACE = {"layers"}, {"statistics"}, {"in-place layers"}
HOOKS, MODEL_STATE = {"hooks"}, {"model's state"}
RELU, CONVOLUTIONS, ACTIVATIONS = {"ReLU networks"}, {"convolutions"}, {"other activations"}
RESIDUAL, ANY_START = {"residual blocks"}, {"any start"}
FROZEN, SAME = {"frozen layers"}, {"same network"}
HEALTH = RELU | CONVOLUTIONS | ACTIVATIONS | RESIDUAL | ANY_START | FROZEN
SWEEP, STOPPING, ENDINGS = {"the sweep"}, {"stopping"}, {"bad endings"}
MODEL, OPTIMIZER = {"model restored"}, {"optimizer restored"}

# The answer, the kind of its first mistake, and the aspects that it loses.
WRONG = {
    "statistics in a dictionary": (
        statistics(RETURN, "return {row['name']: row for row in rows}"),
        "not_rows",
        LAYERS | VALUES | IN_PLACE,
    ),
    "statistics sorted": (
        statistics(RETURN, "return sorted(rows, key=lambda row: row['name'])"),
        "layer_order",
        LAYERS,
    ),
    "statistics of the last call": (
        statistics(RETURN, "return list({row['name']: row for row in rows}.values())"),
        "calls_merged",
        LAYERS,
    ),
    "statistics of containers": (statistics(IS_LAYER, "True"), "extra_layers", LAYERS),
    "statistics of known classes": (
        statistics(IS_LAYER, "isinstance(module, (nn.Linear, nn.Conv2d, nn.ReLU))"),
        "missing_layers",
        LAYERS,
    ),
    "statistics by class name": (
        statistics("hook_for(name)))", "hook_for(type(module).__name__)))"),
        "wrong_names",
        LAYERS,
    ),
    "statistics of sizes": (statistics("x.mean()", "x.abs().mean()"), "wrong_mean", VALUES),
    "statistics over everything": (statistics(SIGNAL, "x.std()"), "spread_of_everything", VALUES),
    "statistics across units": (statistics("std(0)", "std(1)"), "wrong_signal", VALUES),
    "statistics mean variance": (
        statistics(SIGNAL, "x.var(0).mean().sqrt()"),
        "wrong_signal",
        VALUES,
    ),
    "statistics of zeros": (statistics(DEAD, "(x == 0)"), "zeros_not_units", VALUES),
    "statistics of negatives": (statistics("x == 0", "x <= 0"), "wrong_dead", VALUES),
    "statistics nearly zero": (statistics("x == 0", "x.abs() < 1e-6"), "faint_lost", VALUES),
    "statistics by channel": (
        statistics(SIGNAL, "x.transpose(0, 1).flatten(1).std(1).mean()"),
        "units_of_images",
        VALUES,
    ),
    "statistics without tuples": (statistics("x = x[0]", "pass"), "tuple_output", VALUES),
    "statistics of the hidden state": (statistics("x[0]", "x[1]"), "tuple_output", VALUES),
    "statistics skipping tuples": (statistics("x = x[0]", "return"), "missing_layers", LAYERS),
    "statistics detached": (
        statistics(APPEND, "rows.append((name, x.detach()))", RETURN, MEASURE_LATER),
        "overwritten",
        IN_PLACE,
    ),
    "statistics keeps its hooks": (statistics(REMOVE, "pass"), "hooks_left", HOOKS),
    "statistics keeps a global hook": (
        statistics("with nn.", "if nn.", source=GLOBAL_HOOK),
        "hooks_left",
        HOOKS,
    ),
    "statistics without finally": (
        statistics("try:", "if True:", "finally:", "if True:"),
        "hooks_left_on_error",
        HOOKS,
    ),
    "statistics swallows": (
        statistics("finally:", "except RuntimeError: pass\n    finally:"),
        "error_swallowed",
        HOOKS,
    ),
    "statistics clears all hooks": (
        statistics(REMOVE, "for m in model.modules(): m._forward_hooks.clear()"),
        "own_hook_removed",
        HOOKS,
    ),
    "statistics in eval": (statistics(RUN, "model.eval()(inputs)"), "mode_switched", MODEL_STATE),
    "statistics resets the mode": (
        statistics(LOAD, f"{LOAD}; model.train(model.training)"),
        "model_changed",
        MODEL_STATE,
    ),
    "statistics without a copy": (
        statistics(SAVE, "saved = model.state_dict()"),
        "buffers_changed",
        MODEL_STATE,
    ),
    "statistics restores too late": (
        statistics(f"    {LOAD}", LOAD),
        "state_left_on_error",
        MODEL_STATE,
    ),
    "repair of the chapter": (
        repair(source=CHAPTER_REPAIR),
        "layer_skipped",
        CONVOLUTIONS | ACTIVATIONS | RESIDUAL | FROZEN,
    ),
    "repair by Kaiming": (repair(DIVIDE, "pass"), "factor_of_relu", ACTIVATIONS | RESIDUAL),
    "repair by Xavier": (
        repair(DIVIDE, "pass", "kaiming_normal_", "xavier_normal_"),
        "vanishing",
        HEALTH,
    ),
    "repair by Kaiming for blocks": (
        repair(DIVIDE, f"if len(layers) < 41: {DIVIDE}"),
        "residual_growth",
        RESIDUAL,
    ),
    "repair by N(0, 1)": (
        repair(DIVIDE, "pass", "kaiming_normal_", "normal_"),
        "exploding",
        HEALTH,
    ),
    "repair without Conv1d": (repair("nn.Conv1d, ", ""), "layer_skipped", CONVOLUTIONS),
    "repair in the order of definition": (
        repair("in order:", "in layers:", source=LAYER_BY_LAYER),
        "forward_ignored",
        ACTIVATIONS,
    ),
    "repair to a signal of 6": (
        repair(SIGNAL, f"{SIGNAL} / 6"),
        "uneven_gradients",
        ACTIVATIONS,
    ),
    "repair by scaling alone": (repair(DRAW, "pass"), "identical_units", ANY_START),
    "repair without the biases": (repair(ZERO_BIAS, "pass"), "not_finite", ANY_START),
    "repair of frozen layers": (
        repair(" if m.weight.requires_grad", ""),
        "frozen_changed",
        FROZEN,
    ),
    "repair of frozen biases": (
        repair(REMOVE, f"{REMOVE}\n    for p in model.parameters(): p *= p.dim() > 1"),
        "frozen_changed",
        FROZEN,
    ),
    "repair with new parameters": (
        repair(DIVIDE, f"layer.weight = nn.Parameter(layer.weight / {SIGNAL})"),
        "new_parameters",
        SAME,
    ),
    "repair with a new layer": (
        repair(REMOVE, f"{REMOVE}\n    model.add_module('norm', nn.LayerNorm(10))"),
        "architecture",
        SAME,
    ),
    "repair keeps its hooks": (repair(REMOVE, "pass"), "hooks_left", SAME),
    "repair in eval": (repair("model(inputs)", "model.eval()(inputs)"), "model_changed", SAME),
    "sweep of the chapter": (
        sweep(source=CHAPTER_RANGE_TEST),
        "not_training_mode",
        SWEEP | STOPPING | MODEL | OPTIMIZER | ENDINGS,
    ),
    "sweep as a dictionary": (
        sweep("return pairs", "return dict(pairs)"),
        "not_pairs",
        SWEEP | STOPPING,
    ),
    "sweep linear": (sweep("geomspace", "linspace"), "wrong_rates", SWEEP),
    "sweep short of high": (sweep("high, steps).", "high, steps, False)."), "wrong_rates", SWEEP),
    "sweep after the update": (
        sweep(
            f"loss.backward(){IN_LOOP}{STEP}",
            "",
            "value = loss",
            f"loss.backward(); {STEP}; value = compute_loss(model)",
        ),
        "loss_after_update",
        SWEEP,
    ),
    "sweep sets an attribute": (sweep(SET_RATE, "optimizer.lr = rate"), "rate_not_set", SWEEP),
    "sweep sets the rate late": (
        sweep(SET_RATE, "", STEP, f"{STEP}{IN_LOOP}{SET_RATE}"),
        "wrong_losses",
        SWEEP,
    ),
    "sweep never clears": (sweep(CLEAR, ""), "gradients_add_up", SWEEP),
    "sweep clears late": (sweep(CLEAR, "", STEP, f"{STEP}; {CLEAR}"), "old_gradients_used", SWEEP),
    "sweep of one group": (sweep("param_groups", "param_groups[:1]"), "first_group_only", SWEEP),
    "sweep in the old mode": (sweep(TRAIN, ""), "not_training_mode", SWEEP),
    "sweep from no state": (
        sweep(TRAIN, f"{TRAIN}; optimizer.state.clear()"),
        "other_optimizer",
        SWEEP,
    ),
    "sweep stops only at NaN": (sweep(" or value > 4 * best", ""), "runs_past_blow_up", STOPPING),
    "sweep against the first": (
        sweep("min(best, value)", "best if pairs else value"),
        "compares_with_other_loss",
        STOPPING,
    ),
    "sweep against the last": (
        sweep("min(best, value)", "value"),
        "compares_with_other_loss",
        STOPPING,
    ),
    "sweep skips the blow-up": (sweep("break", "continue"), "runs_past_blow_up", STOPPING),
    "sweep trains on another loss": (
        sweep("loss.backward()", "compute_loss(model).backward()"),
        "other_loss",
        SWEEP,
    ),
    "sweep through NaN": (sweep(BLOWN_UP, "value > 4 * best"), "runs_past_nan", STOPPING),
    "sweep through Inf": (sweep("not math.isfinite", "math.isnan"), "runs_past_nan", STOPPING),
    "sweep stops at 4 times": (sweep("value > 4", "value >= 4"), "stops_early", STOPPING),
    "sweep lists the blow-up": (
        sweep(RECORD, "", "value = loss.item()", f"value = loss.item(); {RECORD}"),
        "blow_up_listed",
        STOPPING,
    ),
    "sweep drops a loss": (sweep(": break", ": del pairs[-1:]; break"), "losses_missing", STOPPING),
    "sweep shares the weights": (
        sweep(WEIGHTS, "weights = model.state_dict()"),
        "weights_left",
        MODEL,
    ),
    "sweep without buffers": (
        sweep(
            WEIGHTS,
            "weights = {n: p.detach().clone() for n, p in model.named_parameters()}",
            LOAD_WEIGHTS,
            "model.load_state_dict(weights, strict=False)",
        ),
        "buffers_left",
        MODEL,
    ),
    "sweep assigns": (
        sweep(LOAD_WEIGHTS, "model.load_state_dict(weights, assign=True)"),
        "new_parameters",
        MODEL,
    ),
    "sweep with one mode": (sweep(LOAD_MODES, "model.train(modes[model])"), "mode_left", MODEL),
    "sweep leaves gradients": (sweep("model.zero_grad()", ""), "gradients_left", MODEL),
    "sweep with one rate": (
        sweep(LOAD_STATE, f"{LOAD_STATE}; rate = optimizer.defaults['lr']\n        {SET_RATE}"),
        "rates_left",
        OPTIMIZER,
    ),
    "sweep shares the state": (
        sweep(STATE, "state = optimizer.state_dict()"),
        "optimizer_state_left",
        OPTIMIZER,
    ),
    "sweep clears the state": (
        sweep(LOAD_STATE, f"{LOAD_STATE}; optimizer.state.clear()"),
        "optimizer_state_left",
        OPTIMIZER,
    ),
    "sweep copies the groups": (
        sweep(
            STATE,
            "state = copy.deepcopy(vars(optimizer))",
            LOAD_STATE,
            "vars(optimizer).update(state)",
        ),
        "optimizer_cut_off",
        OPTIMIZER,
    ),
    "sweep without finally": (
        sweep("try:", "if True:", "finally:", "if True:"),
        "state_left_on_error",
        ENDINGS,
    ),
    "sweep returns early": (
        sweep(
            ": break", ": return pairs", "finally:", "except Exception: restore(); raise\n    else:"
        ),
        "left_on_blow_up",
        ENDINGS,
    ),
    "sweep swallows": (
        sweep("finally:", "except RuntimeError: pass\n    finally:"),
        "error_swallowed",
        ENDINGS,
    ),
}

# Answers that earn nothing, each with the kind of its first mistake.
IDLE = {
    "no statistics": (("layer_statistics", "def layer_statistics(*_): return []"), "never_ran"),
    "repair of a copy": (
        repair("inputs):", "inputs):\n    model = copy.deepcopy(model)"),
        "nothing_changed",
    ),
    "no sweep": (("range_test", "def range_test(*_): return []"), "never_trained"),
    "sweep on separate copies": (
        sweep(WEIGHTS, f"model, optimizer = map(copy.deepcopy, (model, optimizer)); {WEIGHTS}"),
        "never_trained",
    ),
}
