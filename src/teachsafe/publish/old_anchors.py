"""Keeps the address of a section whose heading has changed, since old notebooks link to it."""

from typing import Any

from sphinx.application import Sphinx

# For each page, the anchor that a section has now, and the one that it was published under.
RENAMED: dict[str, dict[str, str]] = {
    "book/02-nan": {
        "one-bad-pixel": "how-one-nan-spreads",
        "divide-the-learning-rate-by-ten": "divide-the-rate-by-ten",
    },
    "book/03-rare-nan": {
        "nan-without-warning": "nan-on-only-some-batches",
    },
    "book/05-flat-loss": {
        "the-learning-rate-is-too-low": "the-rate-is-too-low",
    },
    "book/10-method": {
        "overfit-ten-examples": "overfit-ten-rows",
    },
    "book/11-casebook": {
        "case-1-two-harmless-options": "two-harmless-options",
        "case-2-unlucky-numbers": "unlucky-numbers",
        "case-3-fine-until-the-exam": "fine-until-the-exam",
        "case-4-a-perfect-score": "a-perfect-score",
        "case-5-the-easiest-problem-there-is": "the-easiest-problem-there-is",
        "case-6-a-promising-start": "a-promising-start",
        "case-7-the-same-photo-twice": "the-same-photo-twice",
        "case-8-the-expert-who-knew-nothing": "the-expert-who-knew-nothing",
        "case-9-ask-again-get-another-answer": "ask-again-get-another-answer",
        "case-10-every-seed-is-fixed": "every-seed-is-fixed",
    },
    "exercises/sanity_tests/sanity_tests": {
        "overfit-ten-examples": "overfit-ten-rows",
    },
}


def keep_old_anchors(app: Sphinx, page: str, template: str, context: dict, tree: Any) -> None:
    """Puts each old anchor at the start of its section."""
    for new, old in RENAMED.get(page, {}).items():
        start = f' id="{new}">'  # The end of the section's opening tag.
        if start not in context["body"]:
            raise ValueError(f"{page} has no section {new}, which old_anchors.py lists")
        context["body"] = context["body"].replace(start, f'{start}<span id="{old}"></span>')
