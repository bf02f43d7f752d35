"""What a confined process needs in order to use a GPU, and a known answer that proves it can."""

import glob
import os
from pathlib import Path

# NVIDIA's, WSL2's (for any make of card) and ROCm's. Not /dev/dri/card*, which drives the screen.
DEVICES = ["/dev/nvidia*", "/dev/dxg", "/dev/kfd", "/dev/dri/renderD*"]
THREAD_NAMES = "/proc/self/task"  # CUDA does not start unless it can name its threads.
# WSL2's own libraries are in /usr/lib/wsl, which every process may read.
DRIVER_FILES = ["/sys", "/proc/driver", "/proc/devices", "/proc/version", "/proc/sys/vm"]
DRIVER_FILES += ["/usr/local/cuda*", "/opt/rocm*", "/opt/amdgpu", "/usr/share/libdrm"]

# These choose the card, or make its driver work. No other variable of the instructor's is passed.
VARIABLES = """CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_MODULE_LOADING HIP_VISIBLE_DEVICES
ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL HSA_OVERRIDE_GFX_VERSION HSA_ENABLE_DXG_DETECTION
HSA_ENABLE_SDMA ROCM_PATH HIP_PATH""".split()  # noqa: SIM905
# No card has this number. An empty value would count as none given on Windows.
NO_CARD = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}

TOLERANCE = 0.01  # A working card is far closer, even if it multiplies in TensorFloat-32.


def variables(use_gpu: bool) -> dict[str, str]:
    """The part of a worker's environment that shows it the grader's GPU, or hides every GPU."""
    if not use_gpu:
        return NO_CARD
    return {name: os.environ[name] for name in VARIABLES if name in os.environ}


def readable_paths() -> list[Path]:
    """Lists the drivers' files that exist on this machine."""
    return _matching(DRIVER_FILES)


def writable_paths() -> list[Path]:
    """Lists the devices that exist on this machine, and what else a driver writes to."""
    return _matching([*DEVICES, THREAD_NAMES])


def hide_apple_gpu() -> None:
    """No variable hides a Mac's GPU, so the questions that notebooks ask about it are answered."""
    import torch

    if torch.backends.mps.is_available():
        for module in (torch.backends.mps, torch.mps):
            vars(module)["is_available"] = lambda: False


def run_known_answer(device: str) -> None:
    """Runs the toolkit's safe operations forward and backward. Raises unless the CPU agrees.

    Making a tensor proves little: the backward pass starts a thread, and a matrix product loads
    a library, both long after the driver has started.
    """
    import torch

    from teachsafe.toolkit.safe_ops import group_mean, masked_mean, normalize

    def loss_and_gradient(where: str) -> torch.Tensor:
        inputs = torch.arange(24.0).sin().reshape(6, 4).to(where).requires_grad_()
        index = torch.tensor([0, 0, 1, 1, 3, 3], device=where)
        means = group_mean(normalize(inputs @ inputs.T), index, size=4)
        loss = masked_mean(means.square(), means != 0)
        loss.backward()
        assert inputs.grad is not None
        return torch.cat([loss.detach().reshape(1), inputs.grad.flatten()]).cpu()

    if not torch.allclose(loss_and_gradient(device), loss_and_gradient("cpu"), atol=TOLERANCE):
        raise ArithmeticError("a right answer gives other numbers there than on the CPU")


def _matching(patterns: list[str]) -> list[Path]:
    return [Path(found) for pattern in patterns for found in glob.glob(pattern)]
