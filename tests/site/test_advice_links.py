"""The sections that advice.toml sends a learner to are in the built book."""

import pytest

from project import text_of
from teachsafe.toolkit.diagnose.advice import PATTERNS


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_section_exists(site, pattern):
    page, _, anchor = PATTERNS[pattern].section.path.partition("#")
    assert (site / page).is_file()
    assert not anchor or f' id="{anchor}"' in text_of(site / page)
