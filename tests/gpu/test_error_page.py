"""The cells of "Error messages" that need a GPU, which the book cannot try without one."""

import re
from pathlib import Path

import pytest
import torch

PAGE = (Path(__file__).parents[2] / "book/errors.md").read_text(encoding="utf-8")
LINES = re.findall(r"^if have_gpu\(\):\n    with caught\(\):\n +(.*)$", PAGE, re.M)
FRAGMENTS = re.findall(r'"(.*?)"', re.search(r"^on_gpu = (.*)$", PAGE, re.M)[1])


def run(line):
    exec(line, {"torch": torch, "nn": torch.nn, "x": torch.randn(8, 4)})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="not run: no cuda device")
def test_each_cell_raises_the_message_that_the_page_expects():
    for line, fragment in zip(LINES, FRAGMENTS, strict=True):
        with pytest.raises((RuntimeError, TypeError), match=re.escape(fragment)):
            run(line)


def test_the_convolution_has_its_input_on_the_gpu_and_its_weights_on_the_cpu(monkeypatch):
    """The input's device picks the backend, and cuDNN's is the one with "should be the same"."""
    seen = []
    monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor, *_: tensor.to("meta"))
    monkeypatch.setattr(torch.nn.functional, "conv1d", lambda *args: seen.extend(args[:2]))
    run(dict(zip(FRAGMENTS, LINES, strict=True))["should be the same"])
    assert [tensor.device.type for tensor in seen] == ["meta", "cpu"]
