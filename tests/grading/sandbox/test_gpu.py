import glob
import subprocess
import sys

import pytest
import torch
from classroom import needs_isolation, write_files

from teachsafe.grading.sandbox import gpu
from teachsafe.toolkit import safe_ops

CONFINES_ITSELF = """
import glob, os, sys
from pathlib import Path
from teachsafe.grading.sandbox import gpu, isolation

root, find = sys.argv[1], glob.glob
glob.glob = lambda pattern: find(root + pattern)
paths = gpu.readable_paths(), gpu.writable_paths()
isolation.restrict_files(Path(root, "scratch"), isolation.landlock_version(), *paths)
for name in sys.argv[2:]:
    modes = ""
    for mode in "ra":
        try:
            open(f"{root}/{name}", mode).close()
            modes += mode
        except PermissionError:
            pass
    print(modes or "-")
"""
# What a process with a GPU may do with each: read, append or neither.
RIGHTS = {
    **dict.fromkeys(["dev/nvidia0", "dev/nvidia-uvm", "dev/dxg", "dev/kfd"], "ra"),
    "dev/dri/renderD128": "ra",
    "opt/rocm-7.0/lib/libamdhip64.so": "r",
    "sys/class/kfd/topology": "r",
    **dict.fromkeys(["dev/dri/card0", "dev/sda", "opt/other/file"], "-"),
}


@needs_isolation
def test_the_devices_of_nvidia_wsl2_and_rocm_are_open_and_no_others(tmp_path):
    write_files(tmp_path, dict.fromkeys([*RIGHTS, "scratch/file"], ""))
    command = [sys.executable, "-c", CONFINES_ITSELF, glob.escape(str(tmp_path)), *RIGHTS]
    found = subprocess.check_output(command, text=True).split()
    assert dict(zip(RIGHTS, found, strict=True)) == RIGHTS


def test_the_known_answer_notices_a_wrong_gradient(monkeypatch):
    gpu.run_known_answer("cpu")
    normalize, factors = safe_ops.normalize, [1.0, 0.5]

    def wrong_on_the_first_device(x):
        factor = factors.pop()
        x.register_hook(lambda gradient: gradient * factor)
        return normalize(x)

    monkeypatch.setattr(safe_ops, "normalize", wrong_on_the_first_device)
    with pytest.raises(ArithmeticError, match="other numbers"):
        gpu.run_known_answer("cpu")


def test_a_macs_gpu_is_hidden(monkeypatch):
    for module in (torch.backends.mps, torch.mps):
        monkeypatch.setattr(module, "is_available", lambda: True)
    gpu.hide_apple_gpu()
    assert not torch.backends.mps.is_available() and not torch.mps.is_available()
