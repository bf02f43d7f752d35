"""Renders the package's Jinja templates. Every value is escaped for the language around it.

A template lies in a `templates` folder beside the code that uses it, and is named by its path
within the package, such as lab/templates/quiz.html.jinja.
"""

import re
import shlex
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from teachsafe.core.package import PACKAGE


def inline_code(text: str) -> Markup:
    """Escapes `text`, and sets what stands between backticks as code. Also a template filter."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_COMMON: dict[str, Any] = {
    "loader": FileSystemLoader(PACKAGE),
    "undefined": StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
}
_HTML = Environment(**_COMMON, autoescape=True)
_HTML.filters["inline_code"] = inline_code
_HTML.filters["short"] = "{:g}".format  # 10.0 as "10", and 7.5 as "7.5".
_SHELL = Environment(**_COMMON, finalize=shlex.quote, keep_trailing_newline=True)


def render_html(template: str, **values: Any) -> Markup:
    """Fills in an HTML template. The result can go into another without being escaped again."""
    return Markup(_HTML.get_template(template).render(values))


def render_shell(template: str, **values: str) -> str:
    """Fills in a shell script. Each value becomes one word, quoted where it needs to be."""
    return _SHELL.get_template(template).render(values)
