"""Says which of the package's files a page needs, by following its imports.

A notebook carries just these files, and a rebuild runs a page again only if one of them changed.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import teachsafe
from teachsafe.core.package import PACKAGE
from teachsafe.moved import MOVED, MOVED_ELSEWHERE

# The module behind each name that `teachsafe.__getattr__` serves.
HOMES = {f"teachsafe.{name}": f"teachsafe.{home}" for name, home in teachsafe._HOMES.items()}

# A page is searched and not parsed, because its cells may hold magics, or code within strings.
FROM_IMPORT = re.compile(r"\bfrom (teachsafe[\w.]*) import (\([^)]*|.*)")
DOTTED_NAME = re.compile(r"\bteachsafe(?:\.\w+)*")
CHECKED_ASSIGNMENT = re.compile(r"\bcheck\(\s*(?:assignment=)?[\"'](\w+)[\"']")
CODE_CELL = re.compile(r"^(`{3,})\{code-cell\}.*?^\1$", re.M | re.S)
# Modules and templates name a template by its path within the package.
TEMPLATE_PATH = re.compile(r"[\"']([\w/]+/templates/[\w./-]+)[\"']")


def files_behind(page_source: str) -> set[Path]:
    """Returns the files that the code cells of a Markdown page need."""
    cells = [match[0] for match in CODE_CELL.finditer(page_source)]
    return files_for(names_in("\n".join(cells)))


def names_in(code: str) -> set[str]:
    """Returns the dotted names within the package that a page's code uses."""
    names = set(DOTTED_NAME.findall(code))
    for module, imported in FROM_IMPORT.findall(code):
        names |= {f"{module}.{name}" for name in re.findall(r"\w+", imported)}
    assignments = CHECKED_ASSIGNMENT.findall(code)
    return names | {f"teachsafe.checks.assignments.{name}" for name in assignments}


def files_for(names: Iterable[str]) -> set[Path]:
    """Returns the modules of these dotted names, with all that they may import or read."""
    files: set[Path] = set()
    waiting = [path for name in names for path in _modules_along(name)]
    while waiting:
        if (path := waiting.pop()) not in files:
            files.add(path)
            waiting += _files_used_by(path)
    return files


def _modules_along(name: str) -> Iterator[Path]:
    """Yields each module that Python loads on its way to a name like teachsafe.lab.data.wines."""
    parts = name.split(".")
    if parts[0] != "teachsafe":
        return
    for length in range(1, len(parts) + 1):
        prefix, place = ".".join(parts[:length]), PACKAGE.joinpath(*parts[1:length])
        yield from filter(Path.is_file, [place / "__init__.py", Path(f"{place}.py")])
        for target in _forwarded_to(prefix):
            yield from _modules_along(target)


def _forwarded_to(name: str) -> list[str]:
    """Returns the modules that stand behind a public name or an old import path."""
    targets = [HOMES.get(name), MOVED.get(name), *MOVED_ELSEWHERE.get(name, {}).values()]
    return [target.partition(":")[0] for target in targets if target]


@cache
def _files_used_by(path: Path) -> tuple[Path, ...]:
    if path.suffix not in (".py", ".jinja"):
        return ()
    text = path.read_text(encoding="utf-8")
    used = [PACKAGE / name for name in TEMPLATE_PATH.findall(text) if (PACKAGE / name).is_file()]
    if path.suffix == ".py":
        used += [module for name in _imported_names(text) for module in _modules_along(name)]
        used += [each for each in path.parent.iterdir() if _is_data(each)]
    return tuple(used)


def _imported_names(source: str) -> Iterator[str]:
    """Yields what a module imports anywhere, even inside a function."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases):
                yield from (f"{module}.{alias.name}" for alias in aliases)
            case ast.Attribute(ast.Name("teachsafe"), attribute):
                yield f"teachsafe.{attribute}"


def _is_data(path: Path) -> bool:
    """Tells whether the modules beside this file may read it, as they do feedback.toml."""
    return path.is_file() and path.suffix != ".py" and not path.name.startswith(".")
