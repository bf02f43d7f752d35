"""A test marks the line that deserves the blame with `# culprit`."""

import linecache

import torch

from teachsafe import find_nonfinite

NAN, INF = float("nan"), float("inf")


def leaf(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def assert_blames(step, phase, op, says=""):
    finding = find_nonfinite(step)
    assert finding is not None
    assert linecache.getline(finding.filename, finding.lineno).rstrip().endswith("# culprit"), (
        finding
    )
    assert finding.filename == step.__code__.co_filename
    assert (finding.phase, finding.op) == (phase, op), finding
    assert says in " ".join(str(finding).split())
    return finding
