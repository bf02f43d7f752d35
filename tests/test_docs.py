import re

from project import ROOT, text_of


def test_every_path_that_the_developers_page_names_exists():
    paths = re.findall(r"`([\w-]+/[\w./-]*)`", text_of("docs/development.md"))
    paths = [path for path in paths if "NAME" not in path and path.count("/") + ("." in path) > 1]
    assert len(paths) > 20
    for path in paths:
        assert (ROOT / path).exists() or (ROOT / "src/teachsafe" / path).exists(), path
