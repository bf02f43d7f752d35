"""Keeps the import paths of earlier releases working after a module has moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Old path: new path. Only what a released notebook or manual page imports is listed.
MOVED = {
    "teachsafe.toolkit.links": "teachsafe.core.links",
}


class MovedModules:
    """An import hook under which an old path yields the very module that the new path does."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        # `import` hands out whatever it finds in sys.modules afterwards.
        sys.modules[placeholder.__name__] = import_module(MOVED[placeholder.__name__])
