"""Keeps the import paths of earlier releases working after a module has moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType

# Old path: new path. Only what a released notebook or manual page imports is listed.
MOVED = {
    "teachsafe.lab.blow_ups": "teachsafe.lab.demos.nan",
    "teachsafe.lab.breaks": "teachsafe.lab.demos.loss_curves",
    "teachsafe.lab.flat_runs": "teachsafe.lab.demos.flat_loss",
    "teachsafe.lab.messages": "teachsafe.lab.demos.errors",
    "teachsafe.lab.overfit_runs": "teachsafe.lab.demos.overfitting",
    "teachsafe.lab.own_run": "teachsafe.lab.demos.your_own_run",
    "teachsafe.lab.poisoned_saves": "teachsafe.lab.demos.checkpoints",
    "teachsafe.lab.rare_batches": "teachsafe.lab.demos.rare_nan",
    "teachsafe.lab.serving": "teachsafe.lab.demos.production",
    "teachsafe.lab.speed": "teachsafe.lab.demos.slow_training",
    "teachsafe.lab.ten_rows": "teachsafe.lab.demos.method",
    "teachsafe.lab.twin_runs": "teachsafe.lab.demos.reproducibility",
    "teachsafe.toolkit.links": "teachsafe.core.links",
}

# Old path: the names that did not go along with their module, and where each of them is.
MOVED_ELSEWHERE = {
    "teachsafe.lab.flat_runs": {
        "tumours": "teachsafe.lab.data:tumours",
        "wines": "teachsafe.lab.demos.flat_loss:wine_task",
    },
    "teachsafe.lab.overfit_runs": {"patients": "teachsafe.lab.data:patients"},
    "teachsafe.lab.rare_batches": {"labelled": "teachsafe.lab.data:labelled"},
    "teachsafe.lab.serving": {"wines": "teachsafe.lab.data:wines"},
}


class MovedModules:
    """An import hook under which an old path yields the very module that the new path does.

    A module that has lost names gets a stand-in instead, so that only the old path has them.
    """

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, stand_in: ModuleType) -> None:
        old_path = stand_in.__name__
        module = import_module(MOVED[old_path])
        if old_path not in MOVED_ELSEWHERE:
            sys.modules[old_path] = module  # `import` hands out whatever it finds there afterwards.
            return
        for name, value in vars(module).items():
            if not name.startswith("_"):
                setattr(stand_in, name, value)
        for name, place in MOVED_ELSEWHERE[old_path].items():
            setattr(stand_in, name, resolve_name(place))
