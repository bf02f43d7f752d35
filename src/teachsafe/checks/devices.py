"""Which devices the checks run on, how to say so, and which errors may be a GPU's own."""

import re
from collections.abc import Sequence

SIMULATED = "simulated"  # The device of a GPU case on a machine without a GPU.

# How PyTorch words a failure of the card, its driver or its libraries, for NVIDIA and for AMD.
GPU_FAULT = re.compile(
    r"\b(CUDA|HIP) (out of memory|(driver |runtime |unknown )?error|driver initialization failed)"
    r"|\b(OutOfMemoryError|AcceleratorError)\b|device-side assert"
    r"|(cuDNN|cuFFT|cusolver|MIOpen) error|miopenStatus"
    r"|(CU|HIP|ROC)(BLAS|DNN|SOLVER|SPARSE|RAND)_STATUS_",
    re.IGNORECASE,
)
# After one of these, every later use of the GPU by the same process fails too.
BROKEN_CONTEXT = re.compile(
    r"device-side assert triggered|illegal memory access|illegal instruction|misaligned address"
    r"|unspecified launch failure|launch timed out|uncorrectable ECC|hardware stack error"
    r"|invalid program counter"
)


def gpus_present() -> list[str]:
    """The kinds of GPU that answers are scored on here: "cuda", which includes ROCm, or none.

    A Mac's GPU has no float64, so right answers would lose points there. It gets the simulation.
    """
    import torch  # Not at the top: the grader starts its sandbox before it waits for this.

    return ["cuda"] if torch.cuda.is_available() else []


def is_gpu_fault(error_text: str) -> bool:
    """Whether an exception's text tells of a GPU failure that may be the machine's doing.

    Tensors on two devices, or a GPU asked for where there is none, are the answer's doing.
    """
    return bool(GPU_FAULT.search(error_text))


def needs_restart(error_text: str) -> bool:
    """Whether a GPU fault has left the GPU unusable until the process ends."""
    return bool(BROKEN_CONTEXT.search(error_text))


def describe(devices: Sequence[str]) -> str:
    """Lists devices for a report, as in "cpu; cuda". An absent GPU is never said to pass."""
    return "; ".join("GPU not run (simulated)" if name == SIMULATED else name for name in devices)
