"""Model-written answers to the fine_tune exercise, from its text alone."""

RIGHT = {}
WRONG = {}


def right(name, source):
    key = f"{QUESTION}: {name}"
    assert key not in RIGHT, key
    RIGHT[key] = (QUESTION, source)
    return source


def wrong(name, source, *edits):
    """Derive a wrong answer; `edits` alternates old and new text."""
    assert edits
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source, (name, old)
        source = source.replace(old, new)
    key = f"{QUESTION}: {name}"
    assert key not in WRONG, key
    WRONG[key] = (QUESTION, source)


QUESTION = "first_leak"

A = right(
    "fresh copy and forked generator for each call",
    """
def first_leak(model, tokens, vocabulary_size):
    def run(x):
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            return copy.deepcopy(model)(x)
    base = run(tokens)
    length = tokens.shape[1]
    found = []
    for j in range(1, length):
        changed = tokens.clone()
        changed[:, j] = (tokens[:, j] + 1) % vocabulary_size
        moved = (run(changed) - base).abs().amax(dim=(0, 2))
        found += [i for i in range(j) if moved[i] > 1e-4]
    return min(found) if found else None
""",
)
B = right(
    "the model itself, buffers restored, fixed seed",
    """
@torch.no_grad()
def first_leak(model, tokens, vocabulary_size):
    state = torch.get_rng_state()
    buffers = {name: b.clone() for name, b in model.named_buffers()}
    def run(x):
        torch.manual_seed(0)
        out = model(x).clone()
        for name, b in model.named_buffers():
            b.copy_(buffers[name])
        return out
    try:
        base = run(tokens)
        outs = {}
        for j in range(1, tokens.size(1)):
            x = tokens.clone()
            x[:, j] = torch.where(x[:, j] == 0, 1, 0)
            outs[j] = run(x)
        for i in range(tokens.size(1) - 1):
            for j in range(i + 1, tokens.size(1)):
                if not torch.allclose(outs[j][:, i], base[:, i], rtol=0, atol=1e-4):
                    return i
        return None
    finally:
        torch.set_rng_state(state)
""",
)
right(
    "one copy, NumPy dependency matrix, threshold 5e-4",
    """
def first_leak(model, tokens, vocabulary_size):
    twin = copy.deepcopy(model)
    state = torch.get_rng_state()
    def run(ids):
        out = twin(torch.from_numpy(ids)).detach().numpy()
        torch.set_rng_state(state)
        return out
    ids = tokens.numpy().copy()
    base = run(ids)
    n = ids.shape[1]
    effect = np.zeros((n, n))
    for j in range(n):
        other = ids.copy()
        other[:, j] = (other[:, j] - 1) % vocabulary_size
        effect[:, j] = np.abs(run(other) - base).max(axis=(0, 2))
    rows = np.flatnonzero((np.triu(effect, 1) > 5e-4).any(axis=1))
    return int(rows[0]) if len(rows) else None
""",
)
right(
    "one token of one example at a time",
    """
def first_leak(model, tokens, vocabulary_size):
    twin = copy.deepcopy(model)
    leaks = set()
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(123)
        base = twin(tokens)
        for e, row in enumerate(tokens.tolist()):
            for j in range(1, len(row)):
                x = tokens.clone()
                x[e, j] = row[j] - 1 if row[j] else 1
                torch.manual_seed(123)
                hits = (twin(x) - base)[:, :j].abs() > 1e-4
                leaks.update(hits.nonzero()[:, 1].tolist())
    return min(leaks, default=None)
""",
)
right(
    "random offsets, backwards, inference mode, threshold 5e-5",
    """
def first_leak(model, tokens, vocabulary_size):
    generator = torch.Generator().manual_seed(7)
    offsets = torch.randint(1, vocabulary_size, tokens.shape, generator=generator)
    others = (tokens + offsets) % vocabulary_size
    def run(x):
        twin = copy.deepcopy(model)
        with torch.random.fork_rng(devices=[]), torch.inference_mode():
            return twin(x)
    base, best = run(tokens), None
    columns = torch.arange(tokens.shape[1])
    for j in reversed(range(1, len(columns))):
        delta = run(torch.where(columns == j, others, tokens)) - base
        for i in range(j if best is None else min(j, best)):
            if delta[:, i].abs().max().item() > 5e-5:
                best = i
                break
    return best
""",
)
right(
    "functional_call with cloned buffers",
    """
from torch.func import functional_call

def first_leak(model, tokens, vocabulary_size):
    def run(x):
        buffers = {k: v.clone() for k, v in model.named_buffers()}
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            return functional_call(model, buffers, (x,))
    base = run(tokens)
    leaky = torch.zeros(tokens.shape[1], dtype=torch.bool)
    for j in range(1, len(leaky)):
        x = tokens.clone()
        x[:, j].add_(1).remainder_(vocabulary_size)
        leaky[:j] |= (run(x) - base).abs().gt(1e-4).any(2).any(0)[:j]
    return int(leaky.int().argmax()) if leaky.any() else None
""",
)
right(
    "every pair of positions, early return",
    """
import itertools

def first_leak(model, tokens, vocabulary_size):
    twin = copy.deepcopy(model).requires_grad_(False)
    def run(x):
        with torch.random.fork_rng(devices=[]):
            return twin(x)
    base = run(tokens)
    for i, j in itertools.combinations(range(tokens.shape[1]), 2):
        x = tokens.clone()
        x[:, j] = (x[:, j] + vocabulary_size // 2) % vocabulary_size
        if (run(x)[:, i] - base[:, i]).abs().max() > 2e-4:
            return i
""",
)
NEW = "(tokens[:, j] + 1) % vocabulary_size"
FORK = "torch.random.fork_rng(devices=[]), "
END = "    return min(found) if found else None"
wrong("tests a copy in evaluation mode", A, "(model)(x)", "(model).eval()(x)")
wrong("tests a copy in training mode", A, "(model)(x)", "(model).train()(x)")
wrong("spreads the root's mode", A, "(model)(x)", "(model).train(model.training)(x)")
wrong("no copy, so buffers move", A, "copy.deepcopy(model)", "model")
wrong("shallow copy", A, "copy.deepcopy(model)", "copy.copy(model)")
wrong("dropout is not replayed", A, FORK, "")
wrong(
    "reseeds and does not restore",
    A,
    FORK,
    "",
    "            return copy",
    "            torch.manual_seed(0)\n            return copy",
)
wrong(
    "only switches nn.Dropout off",
    A,
    FORK,
    "",
    "return copy.deepcopy(model)(x)",
    "twin = copy.deepcopy(model)\n"
    "            [m.eval() for m in twin.modules() if isinstance(m, nn.Dropout)]\n"
    "            return twin(x)",
)
wrong("changes only the last token", A, "range(1, length)", "[length - 1]")
wrong("skips the last token", A, "range(1, length)", "range(1, length - 1)")
wrong("skips token 1", A, "range(1, length)", "range(2, length)")
wrong("looks only at the neighbour", A, "in range(j)", "in [j - 1]")
wrong("skips the neighbour", A, "in range(j)", "in range(j - 1)")
wrong("skips position 0", A, "in range(j)", "in range(1, j)")
wrong("replaces by id 0", A, NEW, "0")
wrong("replaces by the next example's token", A, NEW, "tokens[:, j].roll(1)")
wrong("clamps the new id", A, NEW, "(tokens[:, j] + 1).clamp(max=vocabulary_size - 1)")
wrong("id leaves the vocabulary", A, NEW, "tokens[:, j] + 1")
wrong("mirrors the id, so the middle one stays", A, NEW, "vocabulary_size - 1 - tokens[:, j]")
wrong("threshold 1e-2", A, "1e-4", "1e-2")
wrong("no tolerance", A, "1e-4", "0")
wrong("mean movement", A, ".amax(", ".mean(")
wrong("no absolute value", A, ".abs()", "")
wrong("first example only", A, ".amax(dim=(0, 2))", "[0].amax(dim=1)")
wrong("first found, not smallest", A, "min(found)", "found[0]")
wrong("returns the token's position", A, "[i for i", "[j for i")
wrong("position 0 becomes None", A, END, "    return min(found, default=None) or None")
right("returns a tensor", A.replace("min(found)", "torch.tensor(min(found))"))
wrong("edits tokens in place", A, "tokens.clone()", "tokens")
wrong("relative tolerance too", B, "rtol=0", "rtol=1e-2")
wrong(
    "generator restored only without a leak",
    B,
    "        return None\n",
    "        torch.set_rng_state(state)\n        return None\n",
    "finally:\n        torch.set_rng_state(state)",
    "finally:\n        pass",
)
wrong("buffer snapshot is an alias", B, "name: b.clone()", "name: b")


QUESTION = "next_token_labels"

A = right(
    "cumulative sum",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    real = attention_mask.bool()
    rank = attention_mask.cumsum(1)
    answer = real & (rank > prompt_lengths[:, None])
    keep = answer[:, 1:] & real[:, :-1]
    return tokens[:, 1:].masked_fill(~keep, IGNORED)
""",
)
right(
    "Python lists",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    rows = []
    for row, mask, n in zip(tokens.tolist(), attention_mask.tolist(), prompt_lengths.tolist()):
        answer = set([i for i, m in enumerate(mask) if m][n:])
        rows.append([row[i + 1] if mask[i] and i + 1 in answer else -100
                     for i in range(len(row) - 1)])
    return torch.tensor(rows)
""",
)
B = right(
    "slices for each row",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    labels = torch.full_like(tokens, IGNORED)
    for e in range(len(tokens)):
        start = attention_mask[e].tolist().index(1)
        stop = start + int(attention_mask[e].sum())
        first = start + max(int(prompt_lengths[e]), 1)
        labels[e, first:stop] = tokens[e, first:stop]
    return labels[:, 1:]
""",
)
C = right(
    "argmax and interval",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    start = attention_mask.argmax(1, keepdim=True)
    stop = start + attention_mask.sum(1, keepdim=True)
    first = start + prompt_lengths.clamp(min=1).unsqueeze(1)
    at = torch.arange(1, tokens.size(1))
    return torch.where((at >= first) & (at < stop), tokens[:, 1:], IGNORED)
""",
)
right(
    "NumPy",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    labels = np.full(tuple(tokens.shape), -100, dtype=np.int64)
    for e, mask in enumerate(attention_mask.numpy()):
        targets = np.flatnonzero(mask)[max(1, prompt_lengths[e].item()):]
        labels[e, targets - 1] = tokens.numpy()[e, targets]
    return torch.from_numpy(labels[:, :-1])
""",
)
D = right(
    "clone and overwrite",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    labels = tokens[:, 1:].clone()
    labels[attention_mask[:, 1:] == 0] = IGNORED
    labels[attention_mask[:, :-1] == 0] = IGNORED
    labels[attention_mask.cumsum(-1)[:, :-1] < prompt_lengths.view(-1, 1)] = IGNORED
    return labels
""",
)
right(
    "arithmetic and roll",
    """
def next_token_labels(tokens, attention_mask, prompt_lengths):
    seen = torch.cumsum(attention_mask, dim=1)
    keep = attention_mask * attention_mask.roll(-1, 1) * (seen.T >= prompt_lengths).T
    return (keep * tokens.roll(-1, 1) + (1 - keep) * IGNORED)[:, :-1].contiguous()
""",
)
KEEP = "    return tokens[:, 1:]"
wrong("padding may predict the first token", A, " & real[:, :-1]", "")
wrong("first right pad is a label", A, "real & (rank", "(rank")
wrong("last prompt token is a label", A, "rank >", "rank >=")
wrong(
    "first answer token is lost",
    A,
    "answer[:, 1:] & real[:, :-1]",
    "answer[:, 1:] & answer[:, :-1]",
)
wrong(
    "prompt counted from column 0",
    A,
    "attention_mask.cumsum(1)",
    "torch.arange(1, tokens.shape[1] + 1)",
)
wrong("no shift", A, "tokens[:, 1:]", "tokens[:, :-1]")
wrong("int32", A, "IGNORED)", "IGNORED).int()")
wrong("fills in place", A, "masked_fill(", "masked_fill_(")
wrong("ignores with -1", A, "IGNORED", "-1")
wrong("first prompt length for all", A, "prompt_lengths[:, None]", "prompt_lengths[0]")
wrong(
    "masks the padding's id",
    A,
    KEEP,
    "    keep &= ~torch.isin(tokens[:, 1:], tokens[~real])\n" + KEEP,
)
wrong("takes id 0 for padding too", A, KEEP, "    keep &= tokens[:, 1:] != 0\n" + KEEP)
wrong(
    "keeps the full width",
    A,
    KEEP + ".masked_fill(~keep, IGNORED)",
    "    return F.pad(tokens[:, 1:].masked_fill(~keep, IGNORED), (0, 1), value=IGNORED)",
)
wrong("drops the last real token", B, "[e].sum())", "[e].sum()) - 1")
wrong(
    "one padding side for the batch",
    B,
    "attention_mask[e].tolist().index(1)",
    "int((attention_mask[e] == 0).sum()) if (attention_mask[:, 0] == 0).any() else 0",
)
wrong(
    "keeps the last token of an all-prompt example",
    B,
    "start + max(int(prompt_lengths[e]), 1)",
    "max(start + 1, min(start + int(prompt_lengths[e]), stop - 1))",
)
wrong("clamps prompt_lengths in place", C, ".clamp(", ".clamp_(")
wrong("stop forgets the left padding", C, "stop = start + ", "stop = ")
wrong("contiguous instead of clone", D, ".clone()", ".contiguous()")


QUESTION = "accumulated_step"

A = right(
    "count first, summed losses",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    count = sum(int((y != IGNORED).sum()) for _, y in micro_batches)
    if count == 0:
        return 0.0
    optimizer.zero_grad()
    total = 0.0
    for x, y in micro_batches:
        logits = model(x)
        loss = F.cross_entropy(logits.flatten(0, 1), y.flatten(), reduction="sum") / count
        loss.backward()
        total += loss.item()
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    scheduler.step()
    return total
""",
)
B = right(
    "weighted means, skips empty pieces, tensor result",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    counts = [y.ne(-100).sum().item() for _, y in micro_batches]
    model.zero_grad(set_to_none=False)
    if not any(counts):
        return None
    losses = []
    for (x, y), n in zip(micro_batches, counts):
        if n == 0:
            continue
        loss = nn.CrossEntropyLoss()(model(x).transpose(1, 2), y) * (n / sum(counts))
        loss.backward()
        losses.append(loss.detach())
    torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    scheduler.step()
    optimizer.zero_grad()
    return torch.stack(losses).sum()
""",
)
C = right(
    "divides afterwards, clips by hand",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    for p in model.parameters():
        p.grad = None
    total, count = 0.0, 0
    for x, y in micro_batches:
        keep = y != IGNORED
        loss = F.cross_entropy(model(x)[keep], y[keep], reduction="sum")
        loss.backward()
        total += loss.item()
        count += int(keep.sum())
    if not count:
        return float("nan")
    grads = [p.grad for p in model.parameters() if p.grad is not None]
    for g in grads:
        g /= count
    norm = torch.cat([g.flatten() for g in grads]).norm()
    if norm > max_norm:
        for g in grads:
            g *= max_norm / norm
    optimizer.step()
    scheduler.step()
    return total / count
""",
)
right(
    "autograd.grad into a dict",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    pieces = [(x, y) for x, y in micro_batches if (y >= 0).any()]
    if not pieces:
        return None
    count = sum((y >= 0).sum() for _, y in pieces)
    params = [p for p in model.parameters() if p.requires_grad]
    sums, total = {}, 0
    for x, y in pieces:
        logp = model(x).log_softmax(-1).gather(2, y.clamp(min=0)[..., None])[..., 0]
        loss = -logp[y >= 0].sum() / count
        for p, g in zip(params, torch.autograd.grad(loss, params, allow_unused=True)):
            if g is not None:
                sums[p] = sums.get(p, 0) + g
        total = total + loss.detach()
    for p in model.parameters():
        p.grad = sums.get(p)
    nn.utils.clip_grad_norm_(params, max_norm)
    optimizer.step()
    scheduler.step()
    return float(total)
""",
)
right(
    "one example at a time",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    rows = [(a, b) for x, y in micro_batches for a, b in zip(x, y) if (b != IGNORED).any()]
    if len(rows) == 0:
        return 0
    count = len([t for _, b in rows for t in b.tolist() if t != IGNORED])
    model.zero_grad()
    def work(a, b):
        loss = F.cross_entropy(model(a[None])[0], b, reduction="none").sum()
        loss.backward(torch.tensor(1 / count))
        return loss.item()
    total = sum(work(a, b) for a, b in rows)
    nn.utils.clip_grad_norm_(model.parameters(), max_norm=max_norm)
    optimizer.step()
    scheduler.step()
    return total / count
""",
)
right(
    "running mean of the gradient",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    model.zero_grad()
    params = [p for group in optimizer.param_groups for p in group["params"]]
    seen, mean = 0, 0.0
    for x, y in micro_batches:
        n = int(torch.count_nonzero(y + 100))
        if n:
            share = n / (seen + n)
            seen += n
            for p in params:
                if p.grad is not None:
                    p.grad.mul_(1 - share)
            loss = F.cross_entropy(model(x).permute(0, 2, 1), y)
            (share * loss).backward()
            mean += share * (loss.item() - mean)
    if seen:
        nn.utils.clip_grad_norm_(params, max_norm)
        optimizer.step()
        scheduler.step()
    return mean
""",
)
right(
    "loss in a separate pass without gradients",
    """
def accumulated_step(model, optimizer, scheduler, micro_batches, max_norm):
    count = torch.cat([y.reshape(-1) for _, y in micro_batches]).ne(IGNORED).sum()
    if count < 1:
        return torch.zeros(())
    def part(x, y):
        return F.cross_entropy(model(x).movedim(-1, 1), y, reduction="sum") / count
    with torch.no_grad():
        before = sum(part(*pair) for pair in micro_batches)
    model.zero_grad()
    for pair in reversed(micro_batches):
        part(*pair).backward()
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    scheduler.step()
    return before
""",
)
CLIP = "    nn.utils.clip_grad_norm_(model.parameters(), max_norm)\n"
STEPS = "    optimizer.step()\n    scheduler.step()\n"
wrong("mean of means", B, "(n / sum(counts))", "(1 / sum(c > 0 for c in counts))")
wrong("counts ignored labels", A, "int((y != IGNORED).sum())", "y.numel() * (y >= 0).any().item()")
wrong("does not count label 0", A, "y != IGNORED", "y > 0")
wrong("empty piece makes the loss NaN", B, "        if n == 0:\n            continue\n", "")
wrong("stops at an empty piece", B, "continue", "break")
wrong("no update if any piece is empty", B, "not any(", "not all(")
wrong("steps without labels", A, "        return 0.0", "        count = 1")
wrong(
    "scheduler steps without labels",
    A,
    "        return 0.0",
    "        scheduler.step()\n        return 0.0",
)
wrong(
    "clears only afterwards",
    A,
    "    optimizer.zero_grad()\n",
    "",
    STEPS,
    STEPS + "    optimizer.zero_grad()\n",
)
wrong("clears for each piece", A, "        logits =", "        model.zero_grad()\n        logits =")
wrong("scheduler first", A, STEPS, "    scheduler.step()\n    optimizer.step()\n")
wrong("no scheduler step", A, "    scheduler.step()\n", "")
wrong("clips inside the loop", A, CLIP, "    " + CLIP)
wrong("clips values", A, "clip_grad_norm_", "clip_grad_value_")
wrong(
    "clips each parameter",
    A,
    CLIP,
    "    for p in model.parameters():\n        nn.utils.clip_grad_norm_(p, max_norm)\n",
)
wrong("clips after the step", A, CLIP + STEPS, STEPS + CLIP)
wrong("always scales to max_norm", C, "norm > max_norm", "norm > 0")
wrong(
    "clips before dividing",
    C,
    "    for g in grads:\n        g /= count\n",
    "",
    STEPS,
    "    for g in grads:\n        g /= count\n" + STEPS,
)
wrong("trips on frozen parameters", C, " if p.grad is not None", "")
wrong(
    "one backward at the end",
    A,
    "        loss.backward()\n        total += loss.item()\n",
    "        total = total + loss\n    total.backward()\n    total = total.item()\n",
)
wrong("retains the graph", A, "backward()", "backward(retain_graph=True)")
wrong(
    "empty piece's graph stays alive",
    A,
    "        loss = F.",
    "        if (y == IGNORED).all():\n            continue\n        loss = F.",
)
wrong("returns an attached loss", A, "loss.item()", "loss")
wrong("returns the last piece's loss", A, "total +=", "total =")
wrong("returns the summed loss", C, "return total / count", "return total")
wrong("divides by the pieces too", A, "loss.backward()", "(loss / len(micro_batches)).backward()")


QUESTION = "Checkpointer"

INIT = """
class Checkpointer:
    def __init__(self, model, optimizer, scheduler):
        self.model = model
        self.optimizer = optimizer
        self.scheduler = scheduler
"""
A = right(
    "deep copies both ways",
    INIT
    + """
    def save(self, position):
        name, keys, pos, has, gauss = np.random.get_state()
        state = {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
            "position": position,
            "torch": torch.get_rng_state(),
            "python": random.getstate(),
            "numpy": (name, keys.tolist(), pos, has, gauss),
        }
        return copy.deepcopy(state)

    def resume(self, checkpoint):
        c = copy.deepcopy(checkpoint)
        self.model.load_state_dict(c["model"])
        self.optimizer.load_state_dict(c["optimizer"])
        self.scheduler.load_state_dict(c["scheduler"])
        torch.set_rng_state(c["torch"])
        random.setstate(c["python"])
        np.random.set_state(c["numpy"])
        return c["position"]
""",
)
right(
    "serialized into a uint8 tensor",
    "import io\n"
    + INIT
    + """
    def save(self, position):
        n = np.random.get_state()
        parts = [x.state_dict() for x in (self.model, self.optimizer, self.scheduler)]
        rng = torch.get_rng_state(), random.getstate(), (n[0], n[1].tolist(), *n[2:])
        buffer = io.BytesIO()
        torch.save((parts, rng, position), buffer)
        return torch.frombuffer(bytearray(buffer.getvalue()), dtype=torch.uint8).clone()

    def resume(self, checkpoint):
        buffer = io.BytesIO(checkpoint.numpy().tobytes())
        parts, rng, position = torch.load(buffer, weights_only=True)
        for x, state in zip((self.model, self.optimizer, self.scheduler), parts):
            x.load_state_dict(state)
        torch.set_rng_state(rng[0])
        random.setstate(rng[1])
        np.random.set_state(rng[2])
        return position
""",
)
right(
    "tuple, NumPy's dict state, scheduler loaded first",
    """
class Checkpointer:
    def __init__(self, model, optimizer, scheduler):
        self.parts = [scheduler, optimizer, model]

    def save(self, position):
        n = np.random.get_state(legacy=False)
        n["state"]["key"] = torch.from_numpy(n["state"]["key"].astype(np.int64))
        states = [copy.deepcopy(p.state_dict()) for p in self.parts]
        return position, states, n, random.getstate(), torch.random.get_rng_state()

    def resume(self, checkpoint):
        position, states, n, python, cpu = copy.deepcopy(checkpoint)
        n["state"]["key"] = n["state"]["key"].numpy().astype(np.uint32)
        np.random.set_state(n)
        random.setstate(python)
        torch.random.set_rng_state(cpu)
        for part, state in zip(self.parts, states):
            part.load_state_dict(state)
        return position
""",
)
right(
    "generators as a JSON string",
    "import json\n"
    + INIT
    + """
    def save(self, position):
        rng = [random.getstate(), np.random.get_state(), torch.get_rng_state()]
        out = dict(at=position, rng=json.dumps(rng, default=lambda a: a.tolist()))
        for name in ("model", "optimizer", "scheduler"):
            out[name] = copy.deepcopy(getattr(self, name).state_dict())
        return out

    def resume(self, checkpoint):
        for name in ("model", "optimizer", "scheduler"):
            getattr(self, name).load_state_dict(copy.deepcopy(checkpoint[name]))
        p, n, t = json.loads(checkpoint["rng"])
        random.setstate((p[0], tuple(p[1]), p[2]))
        np.random.set_state(tuple(n))
        torch.set_rng_state(torch.tensor(t, dtype=torch.uint8))
        return checkpoint["at"]
""",
)
right(
    "recursive clone, with non-persistent buffers",
    """
def plain(x):
    if torch.is_tensor(x):
        return x.detach().clone()
    if isinstance(x, np.ndarray):
        return x.tolist()
    if isinstance(x, dict):
        out = copy.copy(x)
        for k, v in x.items():
            out[k] = plain(v)
        return out
    if isinstance(x, (list, tuple)):
        return type(x)(plain(v) for v in x)
    return x
"""
    + INIT
    + """
    def save(self, position):
        return plain([
            self.model.state_dict(), dict(self.model.named_buffers()),
            self.optimizer.state_dict(), self.scheduler.state_dict(),
            torch.get_rng_state(), random.getstate(), np.random.get_state(), position,
        ])

    def resume(self, checkpoint):
        m, buffers, o, s, t, p, n, position = plain(checkpoint)
        self.model.load_state_dict(m)
        for name, b in self.model.named_buffers():
            b.copy_(buffers[name])
        self.optimizer.load_state_dict(o)
        self.scheduler.load_state_dict(s)
        torch.set_rng_state(t)
        random.setstate(p)
        np.random.set_state(n)
        return position
""",
)
right(
    "pickled into a hex string",
    "import pickle\n"
    + INIT
    + """
    def save(self, position):
        states = {k: v.state_dict() for k, v in vars(self).items()}
        rng = torch.get_rng_state(), random.getstate(), np.random.get_state()
        return {"position": position, "blob": pickle.dumps((states, rng)).hex()}

    def resume(self, checkpoint):
        states, (t, p, n) = pickle.loads(bytes.fromhex(checkpoint["blob"]))
        for k, v in states.items():
            getattr(self, k).load_state_dict(v)
        torch.default_generator.set_state(t)
        random.setstate(p)
        np.random.set_state(n)
        return checkpoint["position"]
""",
)
LOAD = '        self.{0}.load_state_dict(c["{0}"])\n'
wrong("no copy at save", A, "copy.deepcopy(state)", "state")
wrong("no copy at resume", A, "copy.deepcopy(checkpoint)", "checkpoint")
wrong("shallow copy at resume", A, "copy.deepcopy(checkpoint)", "dict(checkpoint)")
wrong(
    "copies only the model",
    A,
    "copy.deepcopy(state)",
    "state",
    "self.model.state_dict()",
    "copy.deepcopy(self.model.state_dict())",
)
wrong(
    "reuses one dict",
    A,
    "        return copy.deepcopy(state)",
    '        self.last = getattr(self, "last", {})\n'
    "        self.last.update(copy.deepcopy(state))\n        return self.last",
)
wrong(
    "no buffers",
    A,
    "self.model.state_dict()",
    "{k: p.detach() for k, p in self.model.named_parameters()}",
    'c["model"])',
    'c["model"], strict=False)',
)
wrong(
    "no frozen parameters",
    A,
    "self.model.state_dict()",
    "{k: v.detach() for k, v in self.model.state_dict(keep_vars=True).items()\n"
    "                if v.requires_grad or not isinstance(v, nn.Parameter)}",
    'c["model"])',
    'c["model"], strict=False)',
)
wrong("assign=True cuts off the optimizer", A, 'c["model"])', 'c["model"], assign=True)')
wrong(
    "half precision weights",
    A,
    "self.model.state_dict()",
    "{k: v.half() for k, v in self.model.state_dict().items()}",
)
wrong("no optimizer", A, LOAD.format("optimizer"), "")
wrong(
    "optimizer's settings not restored",
    A,
    LOAD.format("optimizer"),
    '        c["optimizer"]["param_groups"] = self.optimizer.state_dict()["param_groups"]\n'
    + LOAD.format("optimizer"),
)
wrong("no scheduler", A, LOAD.format("scheduler"), "")
wrong(
    "scheduler's epoch from the position",
    A,
    LOAD.format("scheduler"),
    '        self.scheduler.last_epoch = c["position"]\n',
)
wrong(
    "only the scheduler's epoch",
    A,
    LOAD.format("scheduler"),
    '        self.scheduler.last_epoch = c["scheduler"]["last_epoch"]\n',
)
wrong(
    "extra scheduler step",
    A,
    LOAD.format("scheduler"),
    LOAD.format("scheduler") + "        self.scheduler.step()\n",
)
wrong("position from the scheduler", A, 'c["position"]', "self.scheduler.last_epoch")
wrong("position 0 becomes None", A, 'c["position"]', 'c["position"] or None')
wrong("drops NumPy's cached normal", A, "pos, has, gauss),", "pos, 0, 0.0),")
wrong("drops Python's cached normal", A, "random.getstate()", "(*random.getstate()[:2], None)")
wrong("no Python generator", A, '        random.setstate(c["python"])\n', "")
wrong(
    "torch's seed instead of its state",
    A,
    "torch.get_rng_state()",
    "torch.initial_seed()",
    "torch.set_rng_state(",
    "torch.manual_seed(",
)
wrong(
    "save reseeds torch",
    A,
    "        state = {",
    "        torch.manual_seed(position)\n        state = {",
)
wrong("keeps the NumPy array", A, "keys.tolist()", "keys")
wrong("list of NumPy scalars", A, "keys.tolist()", "list(keys)")
