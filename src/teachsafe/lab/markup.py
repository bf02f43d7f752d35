"""Small pieces of HTML."""

import re
from html import escape


def inline_code(text: str) -> str:
    """Escapes `text`, and sets what stands between backticks as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
