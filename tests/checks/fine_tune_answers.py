"""Right and wrong answers to fine_tune, most of them one edit away from a plain right one."""

from ship_it_answers import edit

IMPORTS = """
import copy, io, math, random
import numpy as np, torch, torch.nn.functional as F
from torch import nn
"""

LEAK = """
def first_leak(model, tokens, size):
    model = copy.deepcopy(model)
    def run(ids):
        torch.default_generator.manual_seed(0)
        return model(ids).detach()
    found = []
    with torch.random.fork_rng():
        original = run(tokens)
        for j in range(1, tokens.shape[1]):
            changed = tokens.clone()
            changed[:, j] = (tokens[:, j] + 1) % size
            new = run(changed)
            found += [i for i in range(j) if (new - original)[:, i].abs().max() > 1e-4]
    return min(found) if found else None
"""

LABELS = """
def next_token_labels(tokens, mask, prompts):
    labels = tokens.clone()
    labels[mask == 0] = -100
    for row in range(len(tokens)):
        start = int(mask[row].argmax())
        labels[row, start : start + max(int(prompts[row]), 1)] = -100
    return labels[:, 1:]
"""

STEP = """
def accumulated_step(model, optimizer, scheduler, batches, max_norm):
    counts = [int((y != -100).sum()) for x, y in batches]
    if not any(counts):
        return 0.0
    optimizer.zero_grad()
    total = 0.0
    for (x, y), n in zip(batches, counts):
        if n == 0: continue
        loss = F.cross_entropy(model(x).transpose(1, 2), y) * n / sum(counts)
        loss.backward()
        total += loss.item()
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    scheduler.step()
    return total
"""

SAVER = """
class Checkpointer:
    def __init__(self, model, optimizer, scheduler):
        self.model, self.optimizer, self.scheduler = model, optimizer, scheduler

    def save(self, position):
        state = np.random.get_state()
        saved = {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
            "torch": torch.get_rng_state(),
            "python": random.getstate(),
            "numpy": (state[0], state[1].tolist(), *state[2:]),
            "position": position,
        }
        return copy.deepcopy(saved)

    def resume(self, saved):
        saved = copy.deepcopy(saved)
        self.model.load_state_dict(saved["model"])
        self.optimizer.load_state_dict(saved["optimizer"])
        self.scheduler.load_state_dict(saved["scheduler"])
        torch.set_rng_state(saved["torch"])
        random.setstate(saved["python"])
        np.random.set_state(saved["numpy"])
        return saved["position"]
"""


def namespace(source):
    names = {}
    exec(IMPORTS + source, names)
    return names


def leak(*changes):
    return "first_leak", edit(LEAK, changes)


def labels(*changes):
    return "next_token_labels", edit(LABELS, changes)


def labels_by(body):
    return "next_token_labels", f"def next_token_labels(tokens, mask, prompts):\n    {body}"


def step(*changes):
    return "accumulated_step", edit(STEP, changes)


def saver(*changes):
    return "Checkpointer", edit(SAVER, changes)


COPY_MODEL = "model = copy.deepcopy(model)"
SEED = "torch.default_generator.manual_seed(0)"
REPLACEMENT = "(tokens[:, j] + 1) % size"
REPLACE = f"changed[:, j] = {REPLACEMENT}"
MOVED = "(new - original)[:, i].abs().max() > 1e-4"
FIRST = "min(found) if found else None"
SOURCES = "range(1, tokens.shape[1])"

PADDING = "labels[mask == 0] = -100"
START = "int(mask[row].argmax())"
PROMPT = "max(int(prompts[row]), 1)"
SHIFTED = "labels[:, 1:]"

CLEAR = "optimizer.zero_grad()"
SKIP = "if n == 0: continue"
WEIGHT = " * n / sum(counts)"
BACKWARD = "loss.backward()"
CLIP = "nn.utils.clip_grad_norm_(model.parameters(), max_norm)"
STEPS = "optimizer.step()\n    scheduler.step()"
ADD = "total += loss.item()"
COUNT = "int((y != -100).sum())"

COPY_OUT, COPY_IN = "return copy.deepcopy(saved)", "saved = copy.deepcopy(saved)"
LOAD_MODEL = 'self.model.load_state_dict(saved["model"])'
LOAD_OPTIMIZER = 'self.optimizer.load_state_dict(saved["optimizer"])'
LOAD_SCHEDULER = 'self.scheduler.load_state_dict(saved["scheduler"])'
NUMPY = "(state[0], state[1].tolist(), *state[2:])"
LOAD_NUMPY = 'np.random.set_state(saved["numpy"])'
WEIGHTS = "self.model.state_dict()"

RIGHT = {
    "leak plain": leak(),
    "leak changes the whole rest": leak(REPLACE, "changed[:, j:] = (tokens[:, j:] - 1) % size"),
    "leak draws replacements": leak(REPLACEMENT, "torch.randint(size, (len(tokens),))"),
    "leak with allclose": leak(MOVED, "not torch.allclose(new[:, i], original[:, i], atol=1e-5)"),
    "leak at the upper margin": leak("1e-4", "1e-3", FIRST, "np.min(found) if found else None"),
    "leak in float64": leak(COPY_MODEL, COPY_MODEL + ".double()", SEED, "torch.manual_seed(7)"),
    "leak from the chapter's grid": (
        "first_leak",
        """
@torch.inference_mode()
def first_leak(model, tokens, size):
    state, kept = torch.get_rng_state(), copy.deepcopy(model.state_dict())
    def run(ids):
        torch.set_rng_state(state)
        return model(ids)
    original, columns = run(tokens), []
    for j in range(tokens.shape[1]):
        old = tokens[:, j].clone()
        tokens[:, j] = torch.where(old == 0, 1, 0)
        columns.append((run(tokens) - original).abs().amax((0, 2)))
        tokens[:, j] = old
    model.load_state_dict(kept)
    torch.set_rng_state(state)
    rows = (torch.stack(columns, 1).triu(1) > 1e-4).any(1).nonzero()
    return rows[0] if len(rows) else None
""",
    ),
    "labels plain": labels(),
    "labels from places": labels_by(
        "at = torch.arange(tokens.shape[1]) - mask.argmax(1, keepdim=True); "
        "keep = (mask == 1) & (at >= prompts.clamp(min=1)[:, None]); "
        "return torch.where(keep, tokens, -100)[:, 1:].contiguous()"
    ),
    "labels by arithmetic": labels_by(
        "keep = mask[:, 1:] * mask[:, :-1] * (mask.cumsum(1)[:, :-1] >= prompts.view(-1, 1)); "
        "return keep * (tokens[:, 1:] + 100) - 100"
    ),
    "labels from lists": labels_by(
        "return torch.tensor([[t[i] if m[i] and sum(m[:i]) >= max(p, 1) else -100 "
        "for i in range(1, len(t))] "
        "for t, m, p in zip(tokens.tolist(), mask.tolist(), prompts.tolist())])"
    ),
    "labels in NumPy": labels_by(
        "t, m, p = tokens.numpy(), mask.numpy(), prompts.numpy(); "
        "keep = (m == 1) & (m.cumsum(1) > np.maximum(p, 1)[:, None]); "
        "return torch.from_numpy(np.roll(np.where(keep, t, -100), -1, 1)[:, :-1])"
    ),
    "step plain": step(),
    "step divides the gradients": step(
        WEIGHT,
        " * n",
        CLIP,
        "for p in model.parameters():\n"
        f"        if p.grad is not None: p.grad /= sum(counts)\n    {CLIP}",
        "return total",
        "return np.float32(total / sum(counts))",
    ),
    "step clears on both sides": step(
        CLEAR,
        "model.train(); model.zero_grad(set_to_none=False)",
        ADD,
        "total += loss.detach()",
        "return total",
        f"{CLEAR}; return total",
    ),
    "step runs empty ones too": step(
        SKIP,
        "",
        f"F.cross_entropy(model(x).transpose(1, 2), y){WEIGHT}",
        "nn.CrossEntropyLoss(reduction='none')(model(x).mT, y).sum() / (sum(counts) + 1e-8)",
    ),
    "step one example at a time": step(
        "    counts =",
        "    batches = [pair for x, y in batches for pair in zip(x.split(1), y.split(1))]\n"
        "    counts =",
    ),
    "step without backward": (
        "accumulated_step",
        """
def accumulated_step(model, optimizer, scheduler, batches, max_norm):
    def summed(x, y):
        return -model(x).log_softmax(-1)[y >= 0].gather(1, y[y >= 0][:, None]).sum()
    count = torch.cat([y.flatten() for _, y in batches]).ge(0).sum()
    with torch.no_grad():
        loss = sum(summed(x, y) for x, y in batches) / count
    if count:
        trained = [p for p in model.parameters() if p.requires_grad]
        parts = [torch.autograd.grad(summed(x, y) / count, trained) for x, y in batches]
        gradients = [sum(each) for each in zip(*parts)]
        norm = torch.cat([g.flatten() for g in gradients]).norm()
        for p, g in zip(trained, gradients):
            p.grad = g * min(1, max_norm / norm)
        optimizer.step()
        scheduler.step()
    return loss
""",
    ),
    "saver plain": saver(),
    "saver as bytes": saver(
        COPY_OUT,
        "file = io.BytesIO(); torch.save(saved, file); return file.getvalue()",
        COPY_IN,
        "saved = torch.load(io.BytesIO(saved))",
    ),
    "saver with tensors": saver(
        NUMPY,
        "[torch.from_numpy(state[1].astype('int64')), *state[2:]]",
        LOAD_NUMPY,
        'np.random.set_state(("MT19937", saved["numpy"][0].numpy(), *saved["numpy"][1:]))',
        '"position": position',
        '"position": torch.tensor(position)',
    ),
    "saver with NumPy's dict": saver(
        "np.random.get_state()",
        "np.random.get_state(legacy=False); "
        "state['state']['key'] = list(map(int, state['state']['key']))",
        NUMPY,
        "state",
    ),
    "saver copies in place": saver(
        LOAD_MODEL,
        f'[each.copy_(saved["model"][name]) for name, each in {WEIGHTS}.items()]',
        f"{LOAD_OPTIMIZER}\n        {LOAD_SCHEDULER}",
        f"{LOAD_SCHEDULER}; {LOAD_OPTIMIZER}; self.optimizer.zero_grad(); self.model.train()",
    ),
    "saver as a tuple": saver(
        COPY_OUT,
        "return tuple(copy.deepcopy(saved).items())",
        COPY_IN,
        "saved = dict(copy.deepcopy(saved))",
    ),
}

# Name: the answer, the kind of its first mistake, and its points.
WRONG = {
    "leak needs the same position": (leak("in range(j)", "in range(j + 1)"), "false_alarm", 0),
    "leak without abs": (leak(".abs()", ""), "missed_size", 7),
    "leak changes nothing": (leak(REPLACE, "pass"), "missed_leak", 0),
    "leak skips a neighbour": (leak("in range(j)", "in range(j - 1)"), "missed_next_token", 3),
    "leak checks neighbours only": (leak("in range(j)", "in [j - 1]"), "missed_pair", 7),
    "leak skips the last token": (leak(SOURCES, "range(1, tokens.shape[1] - 1)"), "missed_pair", 7),
    "leak stops at 12": (leak(SOURCES, "range(1, min(12, tokens.shape[1]))"), "missed_pair", 7),
    "leak wants a large change": (leak("1e-4", "1e-2"), "missed_weak", 7),
    "leak compares probabilities": (leak(".detach()", ".softmax(-1)"), "missed_weak", 7),
    "leak in one example": (leak("[:, i].abs", "[0, i].abs"), "missed_example", 7),
    "leak writes 0": (leak(REPLACEMENT, "0"), "same_token", 7),
    "leak writes one random id": (leak(REPLACEMENT, "random.randrange(size)"), "same_token", 7),
    "leak swaps examples": (leak(REPLACEMENT, "tokens[:, j].roll(1)"), "same_token", 7),
    "leak adds 1": (leak(" % size", ""), "id_out_of_range", 7),
    "leak allows no rounding": (leak("> 1e-4", "> 0"), "rounding_alarm", 7),
    "leak with allclose's defaults": (
        leak(MOVED, "not torch.allclose(new[:, i], original[:, i])"),
        "rounding_alarm",
        7,
    ),
    "leak forgets dropout": (leak(SEED, ""), "dropout_alarm", 8),
    "leak switches nn.Dropout off": (
        leak(SEED, "[m.eval() for m in model.modules() if isinstance(m, nn.Dropout)]"),
        "inner_dropout_alarm",
        8,
    ),
    "leak calls eval": (leak(SEED, "model.eval()"), "missed_in_training", 9),
    "leak calls train": (leak(COPY_MODEL, COPY_MODEL + ".train()"), "mode_alarm", 9),
    "leak returns a bool": (leak(FIRST, "bool(found)"), "not_a_position", 9),
    "leak returns -1": (leak("else None", "else -1"), "not_a_position", 9),
    "leak returns the token": (leak("[i for i", "[j for i"), "wrong_position", 9),
    "leak returns the first found": (leak("min(found)", "found[0]"), "wrong_position", 9),
    "leak leaves a token": (
        leak("    return min", "    tokens *= 0\n    return min"),
        "tokens_changed",
        9,
    ),
    "leak uses the model itself": (leak(COPY_MODEL, ""), "model_changed", 9),
    "leak ends in eval": (
        leak(COPY_MODEL, "model, _ = copy.deepcopy(model), model.eval()"),
        "mode_changed",
        9,
    ),
    "leak seeds as the chapter does": (
        leak("with torch.random.fork_rng()", "if True"),
        "generator_changed",
        9,
    ),
    "labels with inputs": (labels(SHIFTED, "tokens[:, :-1], labels[:, 1:]"), "not_labels", 0),
    "labels as for Hugging Face": (labels(SHIFTED, "labels"), "wrong_shape", 8),
    "labels padded at the end": (
        labels(SHIFTED, "F.pad(labels[:, 1:], (0, 1), value=-100)"),
        "wrong_shape",
        8,
    ),
    "labels unshifted": (
        labels(SHIFTED, "tokens[:, :-1].masked_fill(labels[:, 1:] == -100, -100)"),
        "not_shifted",
        8,
    ),
    "labels shifted twice": (labels("tokens.clone()", "tokens.roll(-1, 1)"), "wrong_id", 8),
    "labels in int32": (labels(SHIFTED, SHIFTED + ".int()"), "not_int64", 8),
    "labels by id": (labels("mask == 0", "tokens == 1"), "end_ignored", 7),
    "labels without id 0": (labels("mask == 0", "tokens * mask == 0"), "end_ignored", 7),
    "labels keep one end": (
        labels("mask == 0", "(mask == 0) | (tokens == 1) & ((mask * (tokens == 1)).cumsum(1) > 1)"),
        "end_ignored",
        7,
    ),
    "labels keep the last end": (
        labels(
            PADDING, PADDING + "; labels[:, :-1][(tokens[:, :-1] == 1) & (mask[:, 1:] == 1)] = -100"
        ),
        "inner_end_ignored",
        7,
    ),
    "labels with an unshifted mask": (
        labels(PADDING, "labels[:, 1:][mask[:, :-1] == 0] = -100"),
        "padding_scored",
        7,
    ),
    "labels from lengths": (
        labels("mask == 0", "torch.arange(mask.shape[1]) >= mask.sum(1, keepdim=True)"),
        "left_padding_scored",
        8,
    ),
    "labels guess from padding": (labels(PROMPT, "int(prompts[row])"), "guess_from_padding", 8),
    "labels lose one more": (labels(PROMPT, "int(prompts[row]) + 1"), "first_answer_ignored", 8),
    "labels forget prompts": (labels(PROMPT, "1"), "prompt_scored", 8),
    "labels share one prompt": (labels("prompts[row]", "prompts.max()"), "first_answer_ignored", 8),
    "labels count from column 0": (
        labels(f"start : start + {PROMPT}", ": max(int(prompts[row]), start + 1)"),
        "prompt_after_padding",
        8,
    ),
    "labels in place": (labels("tokens.clone()", "tokens"), "argument_changed", 9),
    "labels clamp in place": (
        labels(PROMPT, "int(prompts.clamp_(min=1)[row])"),
        "argument_changed",
        9,
    ),
    "labels only shifted": (labels_by("return tokens[:, 1:]"), "padding_scored", 2),
    "step takes a mean of means": (step(WEIGHT, " / len(batches)"), "mean_of_means", 7),
    "step never divides": (step(WEIGHT, " * n"), "wrong_scale", 7),
    "step divides twice": (step(WEIGHT, WEIGHT + " / len(batches)"), "wrong_scale", 7),
    "step weights by examples": (
        step(WEIGHT, " * len(x) / sum(len(x) for x, _ in batches)"),
        "wrong_gradient",
        7,
    ),
    "step misses label 0": (step("y != -100", "y > 0"), "wrong_gradient", 7),
    "step clears in the loop": (step(BACKWARD, f"{CLEAR}; {BACKWARD}"), "last_micro_batch", 7),
    "step updates in the loop": (
        step(ADD, f"{ADD}; {CLIP}; optimizer.step(); {CLEAR}", STEPS, "scheduler.step()"),
        "several_updates",
        6,
    ),
    "step updates twice": (step(STEPS, f"optimizer.step(); {STEPS}"), "several_updates", 9),
    "step minds frozen ones": (
        step(CLIP, f"[p.grad.mul_(1) for p in model.parameters()]; {CLIP}"),
        "frozen_parameter",
        7,
    ),
    "step clears afterwards": (step(CLEAR, "", STEPS, f"{STEPS}; {CLEAR}"), "stale_gradients", 9),
    "step adds NaN": (step(SKIP, ""), "empty_counts", 9),
    "step stops at an empty one": (step("continue", "break"), "no_gradient", 9),
    "step divides by 0": (step("return 0.0", "return 1 / sum(counts)"), "empty_raises", 9),
    "step always updates": (step("return 0.0", "pass"), "update_without_labels", 9),
    "step forgets the scheduler": (step("scheduler.step()", ""), "scheduler_steps", 9),
    "step schedules in the loop": (
        step("scheduler.step()", "[scheduler.step() for _ in batches]"),
        "scheduler_steps",
        9,
    ),
    "step schedules first": (
        step(STEPS, "scheduler.step(); optimizer.step()"),
        "scheduler_first",
        9,
    ),
    "step clips too late": (step(CLIP, "", STEPS, f"{STEPS}; {CLIP}"), "not_clipped", 9),
    "step clips in the loop": (step(CLIP, "", ADD, f"{ADD}; {CLIP}"), "clipped_wrongly", 9),
    "step clips entries": (step("clip_grad_norm_", "clip_grad_value_"), "clipped_wrongly", 9),
    "step joins the micro-batches": (
        step(
            "    counts =",
            "    width = max(x.shape[1] for x, _ in batches)\n"
            "    batches = [[torch.cat([F.pad(t, (0, width - t.shape[1]), value=v) for t in ts])\n"
            "        for ts, v in zip(zip(*batches), (0, -100))]]\n    counts =",
        ),
        "one_large_batch",
        8,
    ),
    "step with one backward": (
        step(
            BACKWARD,
            "",
            ADD,
            "total += loss",
            CLIP,
            f"total.backward(); total = total.item(); {CLIP}",
        ),
        "graphs_held",
        8,
    ),
    "step retains its graphs": (
        step(BACKWARD, "loss.backward(retain_graph=True)"),
        "graphs_held",
        8,
    ),
    "step returns the last loss": (step(ADD, "total = loss.item()"), "wrong_loss", 9),
    "step returns the loss after the update": (
        step(
            "return total",
            "return sum(F.cross_entropy(model(x).mT, y, reduction='sum').item() "
            "for x, y in batches) / sum(counts)",
        ),
        "wrong_loss",
        9,
    ),
    "step returns nothing": (step("return total", ""), "wrong_loss", 9),
    "step returns a graph": (step(ADD, "total += loss"), "loss_has_graph", 9),
    "saver in half precision": (
        saver(WEIGHTS, f"{{k: v.half() for k, v in {WEIGHTS}.items()}}"),
        "parameters_lost",
        9,
    ),
    "saver skips frozen ones": (
        saver(
            LOAD_MODEL,
            "[saved['model'].pop(k) for k, p in self.model.named_parameters()"
            " if not p.requires_grad]; self.model.load_state_dict(saved['model'], strict=False)",
        ),
        "parameters_lost",
        9,
    ),
    "saver skips buffers": (
        saver(
            WEIGHTS, "dict(self.model.named_parameters())", '["model"])', '["model"], strict=False)'
        ),
        "buffers_lost",
        9,
    ),
    "saver replaces parameters": (
        saver('["model"])', '["model"], assign=True)'),
        "drifts_apart",
        9,
    ),
    "saver skips the optimizer": (saver(LOAD_OPTIMIZER, ""), "averages_lost", 8),
    "saver skips settings": (
        saver(
            LOAD_OPTIMIZER,
            'saved["optimizer"]["param_groups"] = self.optimizer.state_dict()["param_groups"]; '
            + LOAD_OPTIMIZER,
        ),
        "settings_lost",
        8,
    ),
    "saver skips the scheduler": (saver(LOAD_SCHEDULER, ""), "scheduler_lost", 9),
    "saver counts the scheduler's steps": (
        saver(LOAD_SCHEDULER, 'self.scheduler.last_epoch = saved["scheduler"]["last_epoch"]'),
        "scheduler_lost",
        9,
    ),
    "saver returns the updates": (
        saver('saved["position"]', "self.scheduler.last_epoch"),
        "position_lost",
        9,
    ),
    "saver seeds": (saver('torch.set_rng_state(saved["torch"])', SEED), "torch_generator_lost", 8),
    "saver skips Python": (
        saver('random.setstate(saved["python"])', ""),
        "python_generator_lost",
        8,
    ),
    "saver skips NumPy": (saver(LOAD_NUMPY, ""), "numpy_generator_lost", 8),
    "saver drops a normal number": (saver("*state[2:]", "state[2]"), "numpy_generator_lost", 8),
    "saver seeds when it saves": (
        saver("state = np", "torch.manual_seed(position); state = np"),
        "save_changes_run",
        8,
    ),
    "saver copies nothing": (saver(COPY_OUT, "return saved", COPY_IN, ""), "save_aliases", 8),
    "saver copies the weights only": (
        saver(
            COPY_OUT, "return saved", '"model": ' + WEIGHTS, f'"model": copy.deepcopy({WEIGHTS})'
        ),
        "save_aliases",
        8,
    ),
    "saver reuses its dict": (
        saver(
            COPY_OUT,
            'vars(self).setdefault("last", {}).update(copy.deepcopy(saved)); return self.last',
        ),
        "save_aliases",
        8,
    ),
    "saver lends its tensors": (saver(COPY_IN, ""), "resume_aliases", 8),
    "saver pops": (
        saver(COPY_IN, "saved = copy.deepcopy(saved) | {0: saved.pop('python')}"),
        "resume_aliases",
        8,
    ),
    "saver keeps NumPy's array": (saver(NUMPY, "state"), "unsafe_file", 9),
    "saver keeps NumPy's numbers": (saver("state[1].tolist()", "list(state[1])"), "unsafe_file", 9),
    "saver keeps a list": (
        saver(
            "class Checkpointer:",
            "KEPT = []\nclass Checkpointer:",
            COPY_OUT,
            "KEPT.append(copy.deepcopy(saved)); return len(KEPT) - 1",
            COPY_IN,
            "saved = copy.deepcopy(KEPT[saved])",
        ),
        "not_in_the_file",
        9,
    ),
}

# Answers that do no work, and earn nothing.
IDLE = {
    "leak never": leak(FIRST, "None"),
    "leak always": leak(FIRST, "0"),
    "labels all ignored": labels_by("return torch.full_like(tokens[:, 1:], -100)"),
    "step returns": step("if not any(counts)", "if True"),
    "saver forgets": saver(COPY_IN, "return 0"),
}
