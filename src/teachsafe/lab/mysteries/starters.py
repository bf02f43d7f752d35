"""The text with which each answer cell starts, and what a learner has done to it."""

import ast
import inspect
import linecache
from functools import cache
from types import CodeType
from typing import Any

from teachsafe.lab.mysteries import scripts


@cache
def starter(answer_name: str) -> str:
    """Returns the source of a broken script under the name of its answer, such as "mystery_1"."""
    original_name = answer_name.replace("mystery", "broken")
    source = inspect.getsource(getattr(scripts, original_name))
    return source.replace(original_name, answer_name, 1).rstrip()


def is_unchanged(script: Any, original: str) -> bool:
    """Whether `script` is the function that `original` defines, apart from comments and layout."""
    code = getattr(script, "__code__", None)
    if not isinstance(code, CodeType):
        return False
    if definition := _definition_of(code):
        return ast.dump(definition) == ast.dump(ast.parse(original).body[0])
    # A cell under `%%time` leaves no source behind.
    (original_code,) = _functions_in(compile(original, "<original>", "exec"))
    return _without_positions(code) == _without_positions(original_code)


def holds_pasted_script(script: Any) -> bool:
    """Whether a whole script, with its `def` line, stands inside this function."""
    code = getattr(script, "__code__", None)
    return isinstance(code, CodeType) and any(
        inner.co_name.startswith(("broken_", "mystery_")) for inner in _functions_in(code)
    )


def _definition_of(code: CodeType) -> ast.FunctionDef | None:
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.lineno == code.co_firstlineno:
            return node
    return None


def _functions_in(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _without_positions(code: CodeType) -> CodeType:
    constants = tuple(
        _without_positions(each) if isinstance(each, CodeType) else each for each in code.co_consts
    )
    return code.replace(co_consts=constants, co_firstlineno=1, co_linetable=b"")
