"""Reads an answer's exception: which line of theirs raised it, and whether code stands below."""

import ast
import dis
import inspect
import linecache
import traceback
from collections.abc import Collection
from types import CodeType

MAX_LINE_LENGTH = 160  # Characters of the learner's code that a report quotes.


def learners_line(error: BaseException, modules: Collection[str | None]) -> str:
    """The innermost line of the traceback that belongs to one of these modules, or ""."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__") in modules:
            place = f"In {frame.f_code.co_name}, line {number}"
            text = linecache.getline(frame.f_code.co_filename, number or 0).strip()
            return f"{place}: {text[:MAX_LINE_LENGTH]}" if text else place
    return ""


def has_code_below(error: BaseException) -> bool:
    """Whether the `raise` behind this exception cuts off code that can then never run."""
    *_, (frame, number) = traceback.walk_tb(error.__traceback__)
    following = _statements_after_raise(frame.f_code.co_filename, number)
    if following is None:
        return _has_unused_names(frame.f_code)
    return not all(map(_is_filler, following))


def _statements_after_raise(filename: str, line: int) -> list[ast.stmt] | None:
    """The rest of the block of the `raise` on that line, or None if the source is not at hand."""
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        for _, block in ast.iter_fields(node):
            for at, statement in enumerate(block if isinstance(block, list) else []):
                if isinstance(statement, ast.Raise) and statement.lineno == line:
                    return block[at + 1 :]
    return None


def _is_filler(statement: ast.stmt) -> bool:
    """Whether this is `pass`, `...`, a string or another `raise`, none of which is an attempt."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Pass | ast.Raise)


def _has_unused_names(code: CodeType) -> bool:
    """The compiler drops code that cannot be reached, but still lists the names that it used."""
    used: set[object] = set()
    for instruction in dis.get_instructions(code):
        # From Python 3.13 on, one instruction can name two local variables.
        named = instruction.argval
        used.update(named if isinstance(named, tuple) else [named])
    flags = code.co_flags
    arguments = code.co_argcount + code.co_kwonlyargcount
    arguments += bool(flags & inspect.CO_VARARGS) + bool(flags & inspect.CO_VARKEYWORDS)
    return not used.issuperset([*code.co_names, *code.co_varnames[arguments:]])
