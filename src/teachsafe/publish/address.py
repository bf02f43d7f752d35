"""Where the book is published, as far as the build knows."""

import os
import re
from dataclasses import dataclass

from sphinx.application import Sphinx

from teachsafe.core.links import book_url

# What Jupyter Book fills in when _config.yml names no repository.
PLACEHOLDERS = {"executablebooks/jupyter-book", "jupyter-book/jupyter-book"}


@dataclass(frozen=True)
class Address:
    """The repository and the site. Each is "" while it is unknown."""

    repository: str = ""  # "owner/name" on GitHub.
    site: str = ""

    def colab(self, notebook: str) -> str | None:
        """Returns the link that opens a published notebook in Colab, which needs GitHub."""
        if not self.repository:
            return None
        return (
            f"https://colab.research.google.com/github/{self.repository}/blob/gh-pages/{notebook}"
        )


def find_address(repository_url: str) -> Address:
    """Works out the address from _config.yml's repository, or else from the environment."""
    match = re.search(r"github\.com[/:]([^/]+/[^/]+?)(?:\.git)?/?$", repository_url)
    named = match[1] if match and match[1] not in PLACEHOLDERS else ""
    repository = named or os.environ.get("GITHUB_REPOSITORY", "")
    if book_url() or not repository:
        return Address(repository, book_url())
    owner, name = repository.split("/", 1)
    host = f"{owner.lower()}.github.io"
    is_owners_own_site = name.lower() == host
    site = f"https://{host}" if is_owners_own_site else f"https://{host}/{name}"
    return Address(repository, site)


def address_of(app: Sphinx) -> Address:
    """Returns where this build will be published."""
    return find_address(app.config.html_theme_options.get("repository_url", ""))
