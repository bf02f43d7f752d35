"""Lists the package's own files, for whatever ships a copy of it or watches it for changes."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# The layers whose files travel inside the published notebooks, and so import only what Colab has.
NOTEBOOK_LAYERS = ("core", "toolkit", "lab", "checks")


def files_under(*folders: str) -> list[Path]:
    """Every file in these folders of the package, whatever its suffix, in a fixed order."""
    return [
        path
        for folder in folders
        for path in sorted((PACKAGE / folder).rglob("*"))
        if path.is_file() and not _is_by_product(path.relative_to(PACKAGE))
    ]


def files_to_ship(*layers: str) -> list[Path]:
    """The files of a working copy of the package that has only these layers."""
    return [PACKAGE / "__init__.py", PACKAGE / "moved.py", *files_under(*layers)]


def _is_by_product(path: Path) -> bool:
    """Whether Python, an editor or a file manager left this file behind."""
    return any(part == "__pycache__" or part.startswith(".") for part in path.parts)
