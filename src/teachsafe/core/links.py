"""Pointers from the package's messages into the book."""

import os
import re
from dataclasses import dataclass

from markupsafe import Markup, escape

BOOK_URL_VARIABLE = "TEACHSAFE_BOOK_URL"

# Chapter number: (file in book/, title). A test compares this with the book.
CHAPTERS = {
    1: ("01-loss-curves", "Read the loss curve first"),
    2: ("02-nan", "The loss is NaN"),
    3: ("03-rare-nan", "NaN without warning"),
    4: ("04-checkpoints", "The checkpoint is poisoned"),
    5: ("05-flat-loss", "The loss does not move"),
    6: ("06-overfitting", "Overfitting"),
    7: ("07-production", "Works in training, fails in production"),
    8: ("08-reproducibility", "Results change between runs"),
    9: ("09-slow-training", "Training is slow"),
    10: ("10-method", "A method that works"),
    11: ("11-casebook", "Casebook"),
    12: ("12-look-inside", "Look inside the network"),
    13: ("13-spikes", "Spikes and stalls"),
    14: ("14-wrong-data", "The data is wrong"),
    15: ("15-language-models", "Language models that fail silently"),
    16: ("16-fine-tuning", "Fine-tuning"),
    17: ("17-out-of-memory", "Out of memory"),
    18: ("18-resumed-or-distributed", "Resumed or distributed"),
    19: ("19-clinic", "The clinic"),
}


def book_url() -> str:
    """The site's address without a final slash, or "" while it is unknown."""
    return os.environ.get(BOOK_URL_VARIABLE, "").strip().rstrip("/")


@dataclass(frozen=True)
class Section:
    """A chapter, or one of its headings, written exactly as in the book."""

    chapter: int
    heading: str = ""

    @property
    def label(self) -> str:
        return f'chapter {self.chapter}, "{self.heading or CHAPTERS[self.chapter][1]}"'

    @property
    def path(self) -> str:
        anchor = re.sub(r"[^a-z0-9]+", "-", self.heading.lower()).strip("-")
        return f"book/{CHAPTERS[self.chapter][0]}.html" + (f"#{anchor}" if anchor else "")

    @property
    def url(self) -> str | None:
        return f"{book_url()}/{self.path}" if book_url() else None

    def html(self) -> Markup:
        """The label as HTML, and as a link once the site's address is known."""
        if self.url is None:
            return escape(self.label)
        return Markup('<a href="{}" target="_blank">{}</a>').format(self.url, self.label)

    def __str__(self) -> str:
        return f"{self.label} ({self.url})" if self.url else self.label
