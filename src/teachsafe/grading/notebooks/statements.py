"""Splits a cell into statements, and tells which names each one sets and uses."""

import ast
import re
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from types import CodeType

from teachsafe.grading import limits
from teachsafe.grading.notebooks.magics import to_python

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
# A running IPython takes these for magics even without their "%".
AUTOMAGIC = re.compile(r"\s*(pip|conda|cd|ls|cat|mkdir|rm)\s")


@dataclass(frozen=True, eq=False)
class Statement:
    """One top-level statement of a cell."""

    index: int  # Within its cell.
    sets: set[str]
    defines: set[str]  # Those of `sets` that are imports, functions or classes.
    uses: set[str]
    tree: ast.stmt

    @property
    def is_definition(self) -> bool:
        return isinstance(self.tree, DEFINITIONS)

    @property
    def is_quick(self) -> bool:
        """Whether it is a definition, or an assignment that calls nothing."""
        calls = any(isinstance(node, ast.Call) for node in ast.walk(self.tree))
        return self.is_definition or (isinstance(self.tree, ast.Assign) and not calls)


@dataclass(frozen=True)
class Code:
    """A cell as plain Python. With a syntax error it has neither source nor statements."""

    source: str
    statements: list[Statement]
    had_magics: bool = False
    syntax_error: str = ""


def parse_cell(source: str) -> Code:
    """Parses a cell, which may use IPython's syntax. Whatever the cell holds, it does not raise."""
    had_magics = False
    try:
        # Python would take a pasted `In [1]: x = 1` for an annotated assignment.
        if _syntax_error(source) or source.lstrip().startswith("In ["):
            source, had_magics = to_python(source)
            source, had_automagics = _without_automagics(source)
            had_magics |= had_automagics
        with warnings.catch_warnings(action="ignore"):
            statements = [_statement(*pair) for pair in enumerate(ast.parse(source).body)]
        return Code(source, statements, had_magics)
    except SyntaxError as error:
        problem = f"{error.msg[: limits.ERROR_CHARACTERS]}, line {error.lineno}"
    except (ValueError, RuntimeError, MemoryError):
        problem = "it cannot be parsed"
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return Code("", [], had_magics, f"{problem}, in Python {version}")


def needed_for(names: Iterable[str], statements: list[Statement]) -> set[Statement]:
    """Returns each statement that may have a bearing on these names. It errs towards yes."""
    variables = {name for each in statements for name in each.sets - each.defines}
    bearing_on: dict[str, list[Statement]] = {}
    for each in statements:
        # Whatever mentions a variable may change it, as `optimizer.step()` does.
        for name in each.sets if each.is_definition else each.sets | (each.uses & variables):
            bearing_on.setdefault(name, []).append(each)
    needed, todo = set(), [*names, "*"]  # `from module import *` may set any name.
    while todo:
        for each in bearing_on.pop(todo.pop(), []):
            if each not in needed:
                needed.add(each)
                todo += each.uses | each.sets
    return needed


def _syntax_error(source: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except SyntaxError as error:
        return error
    return None


def _without_automagics(source: str) -> tuple[str, bool]:
    """Drops lines like `pip install x`, but only where Python refuses them: `cat = 1` is code."""
    lines, dropped = source.split("\n"), 0
    while dropped < limits.MAGIC_LINES and (error := _syntax_error("\n".join(lines))):
        at = min(error.lineno or 1, len(lines)) - 1
        if not (command := AUTOMAGIC.match(lines[at])):
            break
        lines[at] = lines[at][: command.start(1)] + "pass"
        dropped += 1
    return "\n".join(lines), dropped > 0


def _statement(index: int, tree: ast.stmt) -> Statement:
    defines: set[str] = set()
    assigns: set[str] = set()
    todo: list[ast.AST] = [tree]
    while todo:
        node = todo.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defines.add(node.name)  # The names inside are its own.
            continue
        if isinstance(node, ast.alias):
            defines.add(node.asname or node.name.split(".")[0])
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            assigns.add(node.id)
        if not isinstance(node, ast.comprehension):
            todo += ast.iter_child_nodes(node)
    return Statement(index, defines | assigns, defines, _global_names(tree), tree)


def _global_names(tree: ast.stmt) -> set[str]:
    """The compiler lists attributes and globals together, and leaves out a function's locals."""
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    try:
        codes = [compile(ast.Module([tree], []), "<cell>", "exec", dont_inherit=True)]
    except SyntaxError:
        return names
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    return names & {name for code in codes for name in code.co_names}
