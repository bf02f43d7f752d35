import re

from project import ROOT, text_of
from teachsafe.core.package import PACKAGE, files_under
from teachsafe.core.templates import inline_code


def test_backticks_become_code_and_the_rest_stays_text():
    assert inline_code("<b> `a < b`") == "&lt;b&gt; <code>a &lt; b</code>"


def test_every_template_is_used_and_every_one_named_exists():
    files = files_under("")
    on_disk = {path.relative_to(PACKAGE).as_posix() for path in files if path.suffix == ".jinja"}
    sources = [text_of(ROOT / path) for path in files if path.suffix in (".py", ".jinja")]
    named = {name for source in sources for name in re.findall(r'"([\w/.]+\.jinja)"', source)}
    assert on_disk == named
