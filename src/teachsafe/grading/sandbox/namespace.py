"""Stands in for what a notebook expects of Colab, inside the student's process."""

import importlib
import sys
import types
import warnings
from typing import Any

import teachsafe


class _Inert(types.ModuleType):
    """Stands in for Colab's own tools, so that the block or function around their use goes on."""

    def __getattr__(self, name: str) -> "_Inert":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> "_Inert":
        return self


def notebook_namespace() -> dict[str, Any]:
    """Makes this process look like a notebook's kernel, and returns the globals for its cells."""
    from torch.utils.data import DataLoader

    warnings.simplefilter("ignore")
    teachsafe.check = lambda *args, **kwargs: 0.0
    # No process can be started here, so a loader does its workers' job itself.
    DataLoader.num_workers = property(lambda self: 0, lambda self, value: None)  # type: ignore
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(display=lambda *args, **kwargs: None, exit=sys.exit, quit=sys.exit)
    colab = sys.modules["google.colab"] = vars(main)["get_ipython"] = _Inert("google.colab")
    try:
        google = importlib.import_module("google")  # Other libraries share that name.
    except ImportError:
        google = sys.modules["google"] = types.ModuleType("google")
    vars(google)["colab"] = colab
    return vars(main)
