"""Turns a cell in IPython's syntax into plain Python, which can be analysed and run without it.

IPython itself finds the magics, shell commands and pasted prompts. Of what it finds, the few
magics that run or write Python code are replaced by that code, and the rest does nothing.
"""

import ast
import re
import textwrap

from teachsafe.grading import limits

MAGICS_THAT_RUN_THEIR_CELL = {"time", "timeit", "capture", "prun"}
COLAB_FOLDER = "/content/"  # Its working folder.

MAY_BE_MAGIC = re.compile(r"^[ \t]*[!%?,;/]|= *[!%]|\?$", re.M)
LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")
TIMED_STATEMENT = re.compile(r"^(?P<before>(?:[^=#\n]+=)?[ \t]*)%time[ \t]+", re.M)
# A line as IPython rewrites it, such as `files = get_ipython().getoutput('ls')`.
SHELL_CALL = re.compile(r"(?P<indent>\s*+).*?get_ipython\(\)\.(?P<method>\w+)\((?P<arguments>.*)\)")


def to_python(source: str) -> tuple[str, bool]:
    """Returns the cell as Python, and whether it had magics. A ValueError if it has too many."""
    from IPython.core.inputtransformer2 import TransformerManager  # Slow, and often not needed.

    if len(MAY_BE_MAGIC.findall(source)) > limits.MAGIC_LINES:
        raise ValueError("too many magics")
    # IPython would cut off a timed statement that goes on in the next line.
    code, timed = TIMED_STATEMENT.subn(r"\g<before>", _without_first_indent(source))
    # Colab allows comments above a cell magic. Set aside, they also keep the lines' numbers.
    comments = LEADING_COMMENTS.match(code)[0]  # type: ignore[index]
    rewritten = TransformerManager().transform_cell(code.removeprefix(comments))
    lines, had_magics = rewritten.removesuffix("\n").split("\n"), timed > 0
    for at, line in enumerate(lines):
        call = SHELL_CALL.fullmatch(line)
        if call and line.strip() not in source:  # Or the student typed this call.
            lines[at], had_magics = _replacement(call), True
    return comments + "\n".join(lines), had_magics


def _without_first_indent(source: str) -> str:
    """Colab's IPython 7 drops the first line's indent wherever it occurs. Later ones do not."""
    source = textwrap.dedent(source)
    first = next((line for line in source.split("\n") if line.strip()), "")
    indent = "" if first.lstrip().startswith("#") else first.removesuffix(first.lstrip())
    return "\n".join(line.removeprefix(indent) for line in source.split("\n"))


def _replacement(call: re.Match[str]) -> str:
    """The Python that stands in for one call to the IPython shell."""
    match [call["method"], *ast.literal_eval(f"[{call['arguments']}]")]:
        case ["run_cell_magic", magic, _, body] if magic in MAGICS_THAT_RUN_THEIR_CELL:
            return to_python(body)[0]
        case ["run_cell_magic", "writefile", arguments, body] if arguments.strip():
            *options, filename = arguments.split()
            mode = "a" if {"-a", "--append"} & set(options) else "w"
            return f"print({body!r}, end='', file={_opening(filename, mode)}, flush=True)"
        case ["run_line_magic", "run", arguments]:
            if script := re.fullmatch(r"\s*(?:-i\s+)?(\S+\.py)\s*", arguments):
                return f"{call['indent']}exec({_opening(script[1], 'r')}.read())"
    return call["indent"] + "pass"


def _opening(filename: str, mode: str) -> str:
    """An expression that opens the file, even if the notebook has rebound `open`."""
    path = filename.strip("\"'").removeprefix(COLAB_FOLDER)
    return f"__import__('io').open({path!r}, {mode!r}, encoding='utf-8')"
