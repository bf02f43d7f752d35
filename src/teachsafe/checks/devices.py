"""Which devices the checks run on, and how to say so."""

from collections.abc import Sequence

SIMULATED = "simulated"  # The device of a GPU case on a machine without a GPU.


def gpus_present() -> list[str]:
    """The kinds of GPU that PyTorch can use here: "cuda", "mps" or none."""
    import torch  # Not at the top: the grader starts its sandbox before it waits for this.

    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [name for name, present in found.items() if present]


def supports(device: str, dtype: str | None) -> bool:
    """Whether the device can compute in this dtype."""
    return (device, dtype) != ("mps", "float64")


def describe(devices: Sequence[str]) -> str:
    """Lists devices for a report, as in "cpu; cuda". An absent GPU is never said to pass."""
    return "; ".join("GPU not run (simulated)" if name == SIMULATED else name for name in devices)
