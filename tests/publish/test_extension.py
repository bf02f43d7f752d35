import shutil
import subprocess
import sys

import pytest

from project import ROOT, text_of

COLAB = "https://colab.research.google.com/github/owner/course/blob/gh-pages/notebooks"


@pytest.mark.slow
@pytest.mark.parametrize("named_by", ["config", "environment", None])
def test_colab_buttons_appear_once_the_repository_is_known(named_by, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "exercises/safe_ops", tmp_path / "exercises/safe_ops")
    config = text_of("_config.yml").replace("favicon: ", f"favicon: {ROOT.as_posix()}/")
    if named_by == "config":
        config += "repository:\n  url: https://github.com/owner/course\n"
    elif named_by == "environment":
        monkeypatch.setenv("GITHUB_REPOSITORY", "owner/course")
    (tmp_path / "_config.yml").write_text(config, encoding="utf-8")
    toc = "format: jb-book\nroot: exercises/safe_ops/safe_ops\n"
    (tmp_path / "_toc.yml").write_text(toc, encoding="utf-8")
    build = "from jupyter_book.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", build, "build", tmp_path], check=True)
    page = text_of(tmp_path / "_build/html/exercises/safe_ops/safe_ops.html")
    notebook = text_of(tmp_path / "_build/html/notebooks/safe_ops.ipynb")
    assert page.count("colab.research.google.com") == bool(named_by)
    assert (f"{COLAB}/safe_ops.ipynb" in page) == bool(named_by)
    assert ("https://owner.github.io/course/book/03-rare-nan.html" in notebook) == bool(named_by)
