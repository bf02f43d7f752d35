"""Model-written answers to "look inside", from the exercise's text alone."""

RIGHT, WRONG = {}, {}
STATS, REPAIR, RANGE = "layer_statistics", "repair_initialization", "range_test"


def edit(source, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return source


def right(question, description, source, *changes):
    assert f"{question}: {description}" not in RIGHT
    RIGHT[f"{question}: {description}"] = (question, edit(source, *changes))


def wrong(question, description, source, *changes):
    assert changes and f"{question}: {description}" not in WRONG
    WRONG[f"{question}: {description}"] = (question, edit(source, *changes))


# ---------------------------------------------------------------- layer_statistics

S_COPY = """
def layer_statistics(model, inputs):
    model = copy.deepcopy(model)
    rows = []
    def watch(name):
        def hook(module, args, out):
            if isinstance(out, tuple):
                out = out[0]
            x = out.reshape(len(out), -1)
            rows.append({
                "name": name,
                "mean": x.mean().item(),
                "signal": x.std(dim=0).mean().item(),
                "dead": (x == 0).all(dim=0).float().mean().item(),
            })
        return hook
    for name, module in model.named_modules():
        if not list(module.children()):
            module.register_forward_hook(watch(name))
    with torch.no_grad():
        model(inputs.clone())
    return rows
"""
S_LIVE = """
def layer_statistics(model, inputs):
    names = {m: n for n, m in model.named_modules() if next(m.children(), None) is None}
    seen = []
    def hook(module, args, out):
        out = out[0] if isinstance(out, tuple) else out
        seen.append((names[module], out.detach().clone()))
    saved = [(m, n, b, b.clone()) for m in model.modules()
             for n, b in m.named_buffers(recurse=False)]
    weights = [(p, p.detach().clone()) for p in model.parameters()]
    handles = [m.register_forward_hook(hook) for m in names]
    def unhook():
        for handle in handles:
            handle.remove()
    def restore():
        for m, n, b, old in saved:
            b.data.copy_(old)
            setattr(m, n, b)
        for p, old in weights:
            p.data.copy_(old)
    try:
        with torch.no_grad():
            model(inputs.clone())
    finally:
        unhook()
        restore()
    return [dict(name=n, mean=x.mean(), signal=x.std(0, correction=0).mean(),
                 dead=1 - (x != 0).any(0).float().mean()) for n, x in seen]
"""
right(STATS, "hooks on a deep copy", S_COPY)
right(STATS, "live model, cloned outputs, tensors, divides by n", S_LIVE)
right(
    STATS,
    "functional_call on cloned tensors, ExitStack, doubles",
    """
import contextlib, functools
def _record(rows, name, module, args, out):
    x = (out[0] if isinstance(out, tuple) else out).detach().double()
    var, mean = torch.var_mean(x, dim=0)
    rows.append(dict(name=name, mean=float(mean.mean()), signal=float(var.sqrt().mean()),
                     dead=float((x.abs().amax(0) == 0).double().mean())))
def layer_statistics(model, inputs):
    rows = []
    tensors = {k: v.detach().clone()
               for k, v in [*model.named_parameters(), *model.named_buffers()]}
    with contextlib.ExitStack() as stack:
        for name, m in model.named_modules():
            if len(list(m.modules())) == 1:
                stack.enter_context(
                    m.register_forward_hook(functools.partial(_record, rows, name)))
        torch.func.functional_call(model, tensors, (inputs.clone(),), tie_weights=True)
    return rows
""",
    """        torch.func.functional_call(model, tensors, (inputs.clone(),), tie_weights=True)
""",
    """        torch.func.functional_call(twin, tensors, (inputs.clone(),))
""",
    "    rows = []\n",
    "    rows, twin = [], copy.deepcopy(model)\n",
    "in model.named_modules",
    "in twin.named_modules",
)
right(
    STATS,
    "one global hook, numpy",
    """
import numpy as np
def layer_statistics(model, inputs):
    twin = copy.deepcopy(model)
    names = {id(m): n for n, m in twin.named_modules() if not list(m.children())}
    rows = []
    def hook(module, args, out):
        if id(module) in names:
            a = (out[0] if isinstance(out, tuple) else out).detach().double().numpy()
            rows.append({"name": names[id(module)], "mean": float(a.mean()),
                         "signal": float(np.mean(a.std(axis=0))),
                         "dead": float(np.mean(~a.any(axis=0)))})
    handle = nn.modules.module.register_module_forward_hook(hook)
    try:
        twin(inputs.clone())
    finally:
        handle.remove()
    return rows
""",
)
right(
    STATS,
    "recorder class, copy with inplace switched off, formula by hand",
    """
class Recorder:
    def __init__(self, name, rows):
        self.name, self.rows = name, rows
    def __call__(self, module, args, out):
        self.rows.append((self.name, (out[0] if isinstance(out, tuple) else out).double() + 0))
def layer_statistics(model, inputs):
    twin, outputs, result = copy.deepcopy(model), [], []
    for name, m in twin.named_modules():
        if isinstance(m, nn.ReLU):
            m.inplace = False
        if not any(True for _ in m.children()):
            m.register_forward_hook(Recorder(name, outputs))
    with torch.inference_mode():
        twin(inputs.clone())
    for name, x in outputs:
        n = x.shape[0]
        sd = (((x - x.sum(0) / n) ** 2).sum(0) / (n - 1)) ** 0.5
        dead = int((torch.count_nonzero(x, dim=0) == 0).sum()) / x[0].numel()
        result.append({"name": name, "mean": x.mean().item(),
                       "signal": sd.mean().item(), "dead": dead})
    return result
""",
)
right(
    STATS,
    "recursive walk over a copy, forked random state",
    S_COPY,
    """    for name, module in model.named_modules():
        if not list(module.children()):
            module.register_forward_hook(watch(name))
""",
    """    visited = set()
    def walk(module, path):
        if module in visited:
            return
        visited.add(module)
        children = list(module.named_children())
        if not children:
            module.register_forward_hook(watch(".".join(path)))
        for name, child in children:
            walk(child, path + [name])
    walk(model, [])
""",
    "with torch.no_grad():",
    "with torch.no_grad(), torch.random.fork_rng(devices=[]):",
)
right(
    STATS,
    "live model, buffers swapped for clones during the pass",
    S_LIVE,
    "    try:\n",
    "    for m, n, b, old in saved:\n        setattr(m, n, old)\n    try:\n",
    "            b.data.copy_(old)\n",
    "",
)

LEAF = "if not list(module.children()):"
SIGNAL = "x.std(dim=0).mean().item()"
DEAD = "(x == 0).all(dim=0)"
ENDING = "    finally:\n        unhook()\n        restore()\n"
for text, *changes in [
    ("top-level children only", "model.named_modules()", "model.named_children()"),
    ("containers listed too", LEAF, "if name:"),
    ("only layers with parameters", LEAF, LEAF[:-1] + " and list(module.parameters()):"),
    ("only torch.nn classes", LEAF, LEAF[:-1] + ' and "torch.nn" in type(module).__module__:'),
    ("one row per name", "return rows", 'return list({r["name"]: r for r in rows}.values())'),
    (
        "rows in order of definition",
        "return rows",
        "order = [n for n, _ in model.named_modules()]\n"
        '    return sorted(rows, key=lambda r: order.index(r["name"]))',
    ),
    ("last part of the name only", '"name": name', '"name": name.split(".")[-1]'),
    ("std of all values", SIGNAL, "x.std().item()"),
    ("std across units", SIGNAL, "x.std(dim=1).mean().item()"),
    ("root of the mean variance", SIGNAL, "x.var(dim=0).mean().sqrt().item()"),
    ("epsilon under the root", SIGNAL, "(x.var(dim=0) + 1e-12).sqrt().mean().item()"),
    ("rounds to six decimals", SIGNAL, f"round({SIGNAL}, 6)"),
    ("share of zeros", DEAD, "(x == 0)"),
    ("dead with a tolerance", DEAD, "(x.abs() < 1e-6).all(dim=0)"),
    ("negative units are dead", DEAD, "(x <= 0).all(dim=0)"),
    ("constant units are dead", DEAD, "(x == x[0]).all(dim=0)"),
    (
        "channels as units",
        "out.reshape(len(out), -1)",
        "out.transpose(1, -1).reshape(-1, out.shape[1])",
    ),
    ("tuple outputs skipped", "out = out[0]", "return"),
    ("copy put in eval mode", "copy.deepcopy(model)", "copy.deepcopy(model).eval()"),
    (
        "copy put in the root's mode",
        "copy.deepcopy(model)",
        "copy.deepcopy(model).train(model.training)",
    ),
    ("shallow copy", "copy.deepcopy(model)", "copy.copy(model)"),
]:
    wrong(STATS, text, S_COPY, *changes)
for text, *changes in [
    ("outputs kept without a clone", "out.detach().clone()", "out.detach()"),
    ("buffers not restored", "        restore()\n", ""),
    ("buffers saved without a clone", "b, b.clone()", "b, b.detach()"),
    (
        "only float buffers restored",
        "(recurse=False)]",
        "(recurse=False) if b.is_floating_point()]",
    ),
    ("hooks stay after an exception", ENDING, "    finally:\n        restore()\n    unhook()\n"),
    (
        "buffers stay changed after an exception",
        ENDING,
        "    finally:\n        unhook()\n    restore()\n",
    ),
    ("exception swallowed", ENDING, "    except Exception:\n        pass\n" + ENDING),
    (
        "clears everybody's hooks",
        "for handle in handles:\n            handle.remove()",
        "for m in names:\n            m._forward_hooks.clear()",
    ),
    (
        "switches inplace off for good",
        "    try:\n",
        '    for m in names:\n        if hasattr(m, "inplace"):\n'
        "            m.inplace = False\n    try:\n",
    ),
]:
    wrong(STATS, text, S_LIVE, *changes)

# ----------------------------------------------------------- repair_initialization

R_HOOK = """
def repair_initialization(model, inputs):
    kinds = (nn.Linear, nn.Conv1d, nn.Conv2d)
    layers = [m for m in model.modules() if isinstance(m, kinds)]
    layers = [m for m in layers if m.weight.requires_grad]
    def rescale(m, args, out):
        signal = out.std(dim=0).mean()
        m.weight.div_(signal)
        return out / signal
    with torch.no_grad():
        for m in layers:
            nn.init.kaiming_normal_(m.weight)
            if m.bias is not None:
                m.bias.zero_()
        handles = [m.register_forward_hook(rescale) for m in layers]
        try:
            model(inputs)
        finally:
            for handle in handles:
                handle.remove()
"""
R_ROWS = (
    S_COPY
    + """
@torch.no_grad()
def repair_initialization(model, inputs):
    todo = {n: m for n, m in model.named_modules()
            if hasattr(m, "weight") and m.weight.requires_grad}
    for m in todo.values():
        nn.init.orthogonal_(m.weight, gain=2 ** 0.5)
        if m.bias is not None:
            nn.init.zeros_(m.bias)
    order = [row["name"] for row in layer_statistics(model, inputs) if row["name"] in todo]
    for name in order:
        signal = next(r["signal"] for r in layer_statistics(model, inputs) if r["name"] == name)
        todo[name].weight /= signal
"""
)
right(REPAIR, "one pass with rescaling hooks", R_HOOK)
right(REPAIR, "orthogonal, layer_statistics for every layer", R_ROWS)
right(
    REPAIR,
    "repairs a copy, then load_state_dict",
    R_HOOK,
    "(model, inputs):\n",
    "(original, inputs):\n    model = copy.deepcopy(original).eval()\n",
    "                handle.remove()\n",
    "                handle.remove()\n    original.load_state_dict(model.state_dict())\n",
)
right(
    REPAIR,
    "pre-hooks, uniform weights, .data",
    """
def repair_initialization(model, inputs):
    def prepare(layer, args):
        layer.weight.data.uniform_(-1, 1)
        if layer.bias is not None:
            layer.bias.data.fill_(0)
        layer.weight.data /= layer.forward(*args).flatten(1).std(0).mean().item()
    hooks = [m.register_forward_pre_hook(prepare) for m in model.modules()
             if any(p.requires_grad for p in m.parameters(recurse=False))]
    model(inputs)
    while hooks:
        hooks.pop().remove()
""",
)
right(
    REPAIR,
    "repeatedly fixes the first layer that is off by 10%",
    """
def repair_initialization(model, inputs):
    signals, handles = {}, []
    def note(m, args, out):
        signals[m] = out.double().std(0).mean().item()
    for m in model.modules():
        if type(m) in (nn.Linear, nn.Conv1d, nn.Conv2d) and m.weight.requires_grad:
            m.weight.data = torch.randn_like(m.weight) / math.sqrt(m.weight[0].numel())
            if m.bias is not None:
                m.bias.data = torch.zeros_like(m.bias)
            handles.append(m.register_forward_hook(note))
    with torch.no_grad():
        for _ in range(100):
            model(inputs)
            off = [m for m, s in signals.items() if not 0.9 < s < 1.1]
            if not off:
                break
            off[0].weight.mul_(1 / signals[off[0]])
    for h in handles:
        h.remove()
""",
)
right(
    REPAIR,
    "own generator, small random biases, modes put back",
    """
def repair_initialization(model, inputs):
    rng = torch.Generator().manual_seed(7)
    modes = {m: m.training for m in model.modules()}
    def hook(m, args, _):
        m.weight.copy_(torch.randn(m.weight.shape, generator=rng))
        if m.bias is not None:
            m.bias.copy_(0.01 * torch.randn(m.bias.shape, generator=rng))
        m.weight.div_(m.forward(args[0]).std(0, unbiased=False).mean() + 1e-12)
        return m.forward(args[0])
    handles = [m.register_forward_hook(hook) for m in modes
               if isinstance(m, (nn.Linear, nn.Conv1d, nn.Conv2d)) and m.weight.requires_grad]
    model.eval()
    with torch.no_grad():
        model(inputs.clone())
    for h in handles:
        h.remove()
    for m, mode in modes.items():
        m.training = mode
""",
)
right(
    REPAIR,
    "orthogonal, aims for 1.5",
    R_HOOK,
    "kaiming_normal_",
    "orthogonal_",
    "out.std(dim=0).mean()",
    "out.std(dim=0).mean() / 1.5",
)

DRAW = "nn.init.kaiming_normal_(m.weight)"
for text, *changes in [
    ("Kaiming alone", "model(inputs)\n        finally", "pass\n        finally"),
    ("only rescales the old weights", DRAW, "pass"),
    (
        "redraws only zero or NaN weights",
        DRAW,
        "if not m.weight.abs().sum() > 0:\n                " + DRAW,
    ),
    ("keeps the old biases", "m.bias.zero_()", "pass"),
    ("multiplies the biases by 0, so NaN stays", "m.bias.zero_()", "m.bias.mul_(0)"),
    ("assumes a bias", "if m.bias is not None:", "if True:"),
    ("forgets Conv1d", "nn.Conv1d, ", ""),
    ("Linear only", ", nn.Conv1d, nn.Conv2d", ","),
    ("misses nested layers", "model.modules()", "model.children()"),
    ("overwrites frozen layers", " if m.weight.requires_grad", ""),
    (
        "rescales frozen layers",
        "(rescale) for m in layers]",
        "(rescale)\n                   for m in model.modules() if isinstance(m, kinds)]",
    ),
    (
        "zeroes frozen biases",
        "    layers = [m for m in layers",
        "    for m in layers:\n        if m.bias is not None:\n            m.bias.data.zero_()\n"
        "    layers = [m for m in layers",
    ),
    ("hook passes the unscaled output on", "        return out / signal\n", ""),
    ("divides by the variance", "out.std(dim=0)", "out.var(dim=0)"),
    ("hooks stay behind", "handle.remove()", "pass"),
    (
        "new Parameter objects",
        DRAW,
        "m.weight = nn.Parameter(nn.init.kaiming_normal_(torch.empty_like(m.weight)))",
    ),
    ("leaves eval mode on", "    with torch", "    model.eval()\n    with torch"),
    ("ends in training mode", "handle.remove()\n", "handle.remove()\n    model.train()\n"),
    (
        "unfreezes everything",
        "handle.remove()\n",
        "handle.remove()\n    model.requires_grad_(True)\n",
    ),
    (
        "last layer set to zero",
        "handle.remove()\n",
        "handle.remove()\n        layers[-1].weight.zero_()\n",
    ),
    ("last layer left alone", "    def rescale", "    layers = layers[:-1]\n    def rescale"),
]:
    wrong(REPAIR, text, R_HOOK, *changes)
wrong(REPAIR, "rescales in order of definition", R_ROWS, "name in order:", "name in todo:")
wrong(
    REPAIR,
    "repairs only a copy",
    R_HOOK,
    "    kinds =",
    "    model = copy.deepcopy(model)\n    kinds =",
)

# ---------------------------------------------------------------------- range_test

T_LIVE = """
def range_test(model, optimizer, compute_loss, low, high, steps):
    tensors = [(t, t.detach().clone()) for t in [*model.parameters(), *model.buffers()]]
    slots = [(m, n, b) for m in model.modules() for n, b in m.named_buffers(recurse=False)]
    modes = [(m, m.training) for m in model.modules()]
    state = copy.deepcopy(optimizer.state_dict())
    def restore():
        for t, old in tensors:
            t.data.copy_(old)
        for m, n, b in slots:
            setattr(m, n, b)
        for m, mode in modes:
            m.training = mode
        optimizer.load_state_dict(state)
        model.zero_grad()
    pairs, best = [], math.inf
    model.train()
    try:
        for i in range(steps):
            lr = low * (high / low) ** (i / (steps - 1))
            for group in optimizer.param_groups:
                group["lr"] = lr
            loss = compute_loss(model)
            value = loss.item()
            if not math.isfinite(value) or value > 4 * best:
                break
            best = min(best, value)
            pairs.append((lr, value))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    finally:
        restore()
    return pairs
"""
T_COPY = """
def range_test(model, optimizer, compute_loss, low, high, steps):
    model, optimizer = copy.deepcopy((model, optimizer))
    model.train()
    pairs = []
    for lr in torch.logspace(math.log10(low), math.log10(high), steps).tolist():
        optimizer.zero_grad()
        loss = compute_loss(model)
        if not loss.isfinite() or any(loss.item() > 4 * old for _, old in pairs):
            return pairs
        pairs.append((lr, loss.item()))
        for group in optimizer.param_groups:
            group.update(lr=lr)
        loss.backward()
        optimizer.step()
    return pairs
"""
right(RANGE, "snapshot and finally", T_LIVE)
right(RANGE, "model and optimizer copied together", T_COPY)
right(
    RANGE,
    "rebuilds the optimizer on a copy, returns tensors",
    """
def range_test(model, optimizer, compute_loss, low, high, steps):
    twin = copy.deepcopy(model).train()
    match = dict(zip(model.parameters(), twin.parameters()))
    groups = [{**g, "params": [match[p] for p in g["params"]]} for g in optimizer.param_groups]
    opt = type(optimizer)(groups, lr=low)
    opt.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    rates = torch.linspace(math.log(low), math.log(high), steps, dtype=torch.float64).exp()
    losses = []
    for rate in rates:
        loss = compute_loss(twin)
        if torch.isnan(loss) or torch.isinf(loss) or (losses and loss > 4 * min(losses)):
            break
        losses.append(loss.detach().clone())
        for g in opt.param_groups:
            g["lr"] = float(rate)
        twin.zero_grad()
        loss.backward()
        opt.step()
    return list(zip(rates, losses))
""",
)
right(
    RANGE,
    "context manager, state swapped out, geomspace, gradients kept",
    """
import collections, contextlib
import numpy as np
@contextlib.contextmanager
def sandbox(model, optimizer):
    params = [(p, p.data, p.grad) for p in model.parameters()]
    modules = [(m, m.training, dict(m.named_buffers(recurse=False))) for m in model.modules()]
    state, rates = optimizer.state, [g["lr"] for g in optimizer.param_groups]
    optimizer.state = collections.defaultdict(
        dict, {p: copy.deepcopy(s) for p, s in state.items()})
    for p, data, _ in params:
        p.data, p.grad = data.clone(), None
    for m, _, buffers in modules:
        for name, b in buffers.items():
            setattr(m, name, b.clone())
    try:
        yield
    finally:
        optimizer.state = state
        for g, lr in zip(optimizer.param_groups, rates):
            g["lr"] = lr
        for p, data, grad in params:
            p.data, p.grad = data, grad
        for m, mode, buffers in modules:
            m.train(mode)
            for name, b in buffers.items():
                setattr(m, name, b)
def range_test(model, optimizer, compute_loss, low, high, steps):
    out = []
    with sandbox(model, optimizer):
        model.train()
        for lr in np.geomspace(low, high, steps):
            loss = compute_loss(model)
            out.append((lr, loss.item()))
            if not np.isfinite(out[-1][1]) or out[-1][1] > 4 * min(v for _, v in out):
                out.pop()
                break
            for g in optimizer.param_groups:
                g["lr"] = float(lr)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return out
""",
)
right(
    RANGE,
    "torch.save to memory, running product, gradients zeroed",
    T_LIVE,
    "    state = copy.deepcopy(optimizer.state_dict())\n",
    "    import io\n    file = io.BytesIO()\n    torch.save(optimizer.state_dict(), file)\n",
    "load_state_dict(state)",
    "load_state_dict(torch.load(io.BytesIO(file.getvalue())))",
    "model.zero_grad()",
    "model.zero_grad(set_to_none=False)",
    "low * (high / low) ** (i / (steps - 1))",
    "lr * (high / low) ** (1 / (steps - 1)) if i else low",
)
right(
    RANGE,
    "ExponentialLR on a copy made with a memo, generator",
    """
def _sweep(net, opt, compute_loss, low, high, steps):
    for g in opt.param_groups:
        g["lr"] = g["initial_lr"] = low
    schedule = torch.optim.lr_scheduler.ExponentialLR(opt, (high / low) ** (1 / (steps - 1)))
    limit = 1e300
    for _ in range(steps):
        loss = compute_loss(net)
        if not loss.item() <= limit:
            return
        limit = min(limit, 4 * loss.item())
        yield opt.param_groups[0]["lr"], loss.item()
        net.zero_grad()
        loss.backward()
        opt.step()
        schedule.step()
def range_test(model, optimizer, compute_loss, low, high, steps):
    memo = {}
    net = copy.deepcopy(model, memo).train()
    return list(_sweep(net, copy.deepcopy(optimizer, memo), compute_loss, low, high, steps))
""",
)

RATE = "low * (high / low) ** (i / (steps - 1))"
FINALLY = "    finally:\n        restore()\n"
for text, *changes in [
    ("never reaches high", "(steps - 1)", "steps"),
    ("linear sweep", RATE, "low + (high - low) * i / (steps - 1)"),
    ("first group only", "optimizer.param_groups:", "optimizer.param_groups[:1]:"),
    ("no training mode", "    model.train()\n", ""),
    (
        "training mode only if the root is in eval",
        "    model.train()\n",
        "    if not model.training:\n        model.train()\n",
    ),
    ("gradients accumulate", "            optimizer.zero_grad()\n", ""),
    (
        "old gradient enters the first step",
        "            optimizer.zero_grad()\n",
        "",
        "optimizer.step()\n",
        "optimizer.step()\n            optimizer.zero_grad()\n",
    ),
    ("momentum dropped for the sweep", "    try:\n", "    optimizer.state.clear()\n    try:\n"),
    ("second loss for the update", "loss.backward()", "compute_loss(model).backward()"),
    ("stops at exactly 4 times", "value > 4", "value >= 4"),
    ("compares with the previous loss", "min(best, value)", "value"),
    ("compares with the first loss", "min(best, value)", "best if pairs else value"),
    ("misses NaN", "not math.isfinite(value)", "math.isinf(value)"),
    ("misses a first Inf", "not math.isfinite(value)", "math.isnan(value)"),
    ("lists the blown loss", "break", "pairs.append((lr, value))\n                break"),
    ("goes on after a blown loss", "break", "continue"),
    (
        "optimizer state not copied",
        "copy.deepcopy(optimizer.state_dict())",
        "optimizer.state_dict()",
    ),
    (
        "empty optimizer state not restored",
        "optimizer.load_state_dict(state)",
        'optimizer.load_state_dict({**state, "state": state["state"]\n'
        '                                   or optimizer.state_dict()["state"]})',
    ),
    (
        "first group's rate for all groups",
        "        model.zero_grad()\n",
        "        model.zero_grad()\n        for g in optimizer.param_groups:\n"
        '            g["lr"] = state["param_groups"][0]["lr"]\n',
    ),
    ("buffers not restored", ", *model.buffers()", ""),
    ("weights not cloned", "t.detach().clone()", "t.detach()"),
    ("only the root's mode restored", "m.training = mode", "model.train(modes[0][1])"),
    ("sweep's gradients left behind", "        model.zero_grad()\n", ""),
    (
        "not restored after an exception",
        FINALLY,
        "    except Exception:\n        raise\n    restore()\n",
    ),
    (
        "not restored after blowing up",
        "break",
        "return pairs",
        FINALLY,
        "    except Exception:\n        restore()\n        raise\n    restore()\n",
    ),
    ("exception swallowed", FINALLY + "    return pairs", FINALLY + "        return pairs"),
]:
    wrong(RANGE, text, T_LIVE, *changes)
wrong(
    RANGE,
    "model and optimizer copied separately",
    T_COPY,
    "copy.deepcopy((model, optimizer))",
    "copy.deepcopy(model), copy.deepcopy(optimizer)",
)
wrong(
    RANGE,
    "plain SGD on a copy",
    T_COPY,
    "model, optimizer = copy.deepcopy((model, optimizer))",
    "model = copy.deepcopy(model)\n    optimizer = torch.optim.SGD(model.parameters(), lr=low)",
)
