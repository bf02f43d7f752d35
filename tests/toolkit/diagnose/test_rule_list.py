import re

from project import text_of
from teachsafe.toolkit.diagnose.rules import RULES


def test_the_manual_lists_the_rules_in_their_order():
    section = text_of("docs/diagnose.md").partition("## The rules")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE) == [rule.__name__ for rule in RULES]
