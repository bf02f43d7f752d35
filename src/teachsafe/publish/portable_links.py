"""Rewrites the links within the book for a notebook, which is read away from the site."""

import posixpath
import re

from docutils.nodes import make_id

from teachsafe.core.links import CHAPTERS

# The first group skips code, where `rows[0](x)` is no link.
LINK = re.compile(r"(```.*?```|`[^`\n]*`)|\[((?:[^\[\]`]|`[^`]*`)+)\]\(([^)\s]+)\)", re.S)
CHAPTER_NUMBERS = {f"book/{name}": number for number, (name, _) in CHAPTERS.items()}


def portable_links(markdown: str, page: str, site: str) -> str:
    """Points links within the book at the site. While that is unknown, words take their place."""

    def rewrite(match: re.Match) -> str:
        code, text, target = match.groups()
        if code or re.match(r"\w+:", target):
            return match[0]
        path, _, anchor = target.partition("#")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page
        linked_page = posixpath.splitext(path)[0]
        if site:
            fragment = f"#{make_id(anchor)}" if anchor else ""  # The site writes _ as - there.
            return f"[{text}]({site}/{linked_page}.html{fragment})"
        before = markdown[: match.start()].rpartition("\n")[2]
        after = markdown[match.end() :].partition("\n")[0]
        if linked_page.startswith("exercises/"):
            return _exercise_in_words(text, before)
        words = f"“{text}”" if _is_title(text, anchor or posixpath.basename(linked_page)) else text
        if path == page or text.isdigit() or text.startswith("`"):
            return words
        return words + _place(linked_page, LINK.sub(r"\2", before + text + after))

    return LINK.sub(rewrite, markdown)


def _exercise_in_words(text: str, before: str) -> str:
    """Makes a noun of an exercise's name: "in ship it you write" is no sentence."""
    if "exercise" in text.lower():
        return text
    name = f"“{text[0].upper()}{text[1:]}”"
    if re.search(r"\b(the|exercises?) $", before, re.I):
        return name
    starts_sentence = re.search(r"(^|[.?!] )$", before)
    return f"{'The' if starts_sentence else 'the'} exercise {name}"


def _is_title(text: str, address: str) -> bool:
    """Tells whether a link's text is the heading or the title that its address was made from."""
    return text[0].isupper() and re.sub(r"\W+", "-", text.lower()).strip("-").endswith(address)


def _place(linked_page: str, paragraph: str) -> str:
    """Says in brackets where a link led, unless its paragraph already names that chapter."""
    number = CHAPTER_NUMBERS.get(linked_page)
    if number is None:
        return " (see the website)"
    return "" if re.search(rf"chapter {number}\b", paragraph, re.I) else f" (chapter {number})"
