"""Where the book is published, as far as the build knows."""

import os
import re
from dataclasses import dataclass

from teachsafe.core.links import book_url

# What Jupyter Book fills in when _config.yml names no repository.
PLACEHOLDERS = {"executablebooks/jupyter-book", "jupyter-book/jupyter-book"}


@dataclass(frozen=True)
class Address:
    repository: str = ""  # "owner/name" on GitHub.
    site: str = ""

    def colab(self, notebook: str) -> str | None:
        if not self.repository:
            return None
        return (
            f"https://colab.research.google.com/github/{self.repository}/blob/gh-pages/{notebook}"
        )


def find_address(repository_url: str) -> Address:
    match = re.search(r"github\.com[/:]([^/]+/[^/]+?)(?:\.git)?/?$", repository_url)
    named = match[1] if match and match[1] not in PLACEHOLDERS else ""
    repository = named or os.environ.get("GITHUB_REPOSITORY", "")
    if book_url() or not repository:
        return Address(repository, book_url())
    owner, name = repository.split("/", 1)
    host = f"{owner.lower()}.github.io"
    return Address(repository, f"https://{host}" + ("" if name.lower() == host else f"/{name}"))
