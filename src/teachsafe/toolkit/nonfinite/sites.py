"""Which of the user's lines an operation, or its derivative, belongs to."""

import sysconfig
from dataclasses import dataclass, replace
from functools import cache
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn

KEY = "teachsafe.site"
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# Whose code a frame runs. The lowest rank on the stack is the one to name.
USER, LIBRARY, TORCH = range(3)


@dataclass(frozen=True)
class Site:
    """An operation, and the line and the layer that called it."""

    op: str
    filename: str
    lineno: int
    function: str
    module: nn.Module | None = None
    phase: str = "forward"
    seen: bool = True  # False for a part of the graph that was built before the step.


class Locator:
    """Finds the site of each operation, and remembers it for the backward pass."""

    def __init__(self, entry: FrameType) -> None:
        """`entry` is the frame of `find_nonfinite`. Its caller is named when no other line is."""
        self._entry = entry
        self.caller = _site("step", entry.f_back or entry, None)
        self.models: dict[int, nn.Module] = {}  # The outermost modules that ran, by id.
        self._untagged: list[tuple[Tensor, Site]] = []

    def locate(self, op: str, frame: FrameType | None) -> Site:
        """Returns the site of the operation that is running in `frame`."""
        self._tag_nodes()
        lines: dict[int, FrameType] = {}
        modules, recomputing = [], False
        while frame and frame is not self._entry and frame.f_code.co_name != "_engine_run_backward":
            name = frame.f_globals.get("__name__") or ""
            lines.setdefault(_rank(name, frame.f_code.co_filename), frame)
            recomputing |= name == "torch.utils.checkpoint"
            if name == "torch.nn.modules.module" and frame.f_code.co_name == "_call_impl":
                modules.append(frame.f_locals["self"])
            frame = frame.f_back
        if modules:
            self.models[id(modules[-1])] = modules[-1]
        module = modules[0] if modules else None

        node: Any = torch._C._current_autograd_node()
        if node is None:
            line = lines.get(USER) or lines.get(LIBRARY)
            return _site(op, line, module) if line else replace(self.caller, op=op, module=module)
        phase = "forward" if recomputing else "backward"
        if USER in lines:  # A hook, a custom Function's backward, or a checkpoint run again.
            return replace(_site(op, lines[USER], module), phase=phase)
        site = node.metadata.get(KEY)
        if site is None:
            site = replace(self.caller, op=node.name().partition("Backward")[0].lower(), seen=False)
        return replace(site, op=op, module=module) if recomputing else replace(site, phase=phase)

    def remember(self, outputs: list[Tensor], site: Site) -> None:
        """Keeps `site` for the autograd nodes of `outputs`, which exist only after we return."""
        self._untagged = [(output, site) for output in outputs]

    def _tag_nodes(self) -> None:
        while self._untagged:
            output, site = self._untagged.pop()
            node: Any = output.grad_fn
            if node is not None:
                node.metadata.setdefault(KEY, site)


def _site(op: str, frame: FrameType, module: nn.Module | None) -> Site:
    return Site(op, frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name, module)


@cache
def _rank(module_name: str, filename: str) -> int:
    package = module_name.partition(".")[0]
    if package == "torch" or module_name.startswith(__package__):
        return TORCH
    if package == "teachsafe" or "site-packages" in filename or "dist-packages" in filename:
        return LIBRARY
    return TORCH if filename.startswith((STANDARD_LIBRARY, "<frozen")) else USER
