"""Builds that know their repository, and what the publishing workflow does with one."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml
from bs4 import BeautifulSoup

from project import ROOT, text_of

COLAB = "https://colab.research.google.com/github/owner/course/blob/"
JOBS = yaml.safe_load(text_of(".github/workflows/publish.yml"))["jobs"]
BUILD = "from jupyter_book.cli.main import main; main()"


def build(folder, pages, more_config=""):
    """Builds these pages with the book's own configuration, but runs no cell."""
    for page in pages:
        (folder / page).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / page, folder / page)
    config = text_of("_config.yml").replace("favicon: ", f"favicon: {ROOT.as_posix()}/")
    config = config.replace("execute_notebooks: force", "execute_notebooks: 'off'")
    (folder / "_config.yml").write_text(config + more_config, encoding="utf-8")
    root, *others = (page.rpartition(".")[0] for page in pages)
    toc = {"format": "jb-book", "root": root}
    toc |= {"chapters": [{"file": name} for name in others]} if others else {}
    (folder / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
    subprocess.run([sys.executable, "-c", BUILD, "build", folder], check=True)


def step_that_uses(job, action):
    (step,) = [each for each in JOBS[job]["steps"] if each.get("uses", "").startswith(action)]
    return step


def push_as_the_workflow_does(folder):
    """Runs the workflow's own script against a local remote, and lists each branch's files."""
    (script,) = [each["run"] for each in JOBS["build"]["steps"] if "push" in each.get("run", "")]
    shutil.copyfile(ROOT / ".gitignore", folder / ".gitignore")

    def shell(commands):
        return subprocess.check_output(["bash", "-ec", commands], cwd=folder, text=True)

    shell("git init -q --bare remote; git init -q; git remote add origin remote")
    shell(script)
    (branch,) = shell("git -C remote branch --format '%(refname:short)'").split()
    names = shell(f"git -C remote ls-tree -r --name-only {branch}").splitlines()
    return {f"{branch}/{name}" for name in names}


@pytest.mark.slow
def test_every_button_leads_to_a_file_that_the_workflow_publishes(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/course")
    exercises = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("exercises/*/*.ipynb")]
    pages = ["book/03-rare-nan.md", *exercises]
    build(tmp_path, pages)
    uploaded = tmp_path / step_that_uses("build", "actions/upload-pages-artifact@")["with"]["path"]
    pushed = push_as_the_workflow_does(tmp_path)
    for page in pages:
        path = (uploaded / page).with_suffix(".html")
        html = BeautifulSoup(text_of(path), "html.parser")
        (colab,) = [link["href"] for link in html.select("a[href*='colab.research']")]
        assert colab.removeprefix(COLAB) in pushed and colab.endswith(f"/{path.stem}.ipynb")
        notebook = text_of(path.parent / html.select_one(".ts-download")["href"])
        links = re.findall(r"\]\(https://owner\.github\.io/course/([^)#]+)\.html", notebook)
        assert links and all(any(ROOT.glob(f"{link}.*")) for link in links), page


@pytest.mark.slow
def test_the_configuration_can_name_the_repository(tmp_path):
    repository = "repository:\n  url: https://github.com/owner/course\n"
    build(tmp_path, ["exercises/safe_ops/safe_ops.ipynb"], repository)
    page = text_of(tmp_path / "_build/html/exercises/safe_ops/safe_ops.html")
    notebook = text_of(tmp_path / "_build/html/notebooks/safe_ops.ipynb")
    assert f"{COLAB}gh-pages/notebooks/safe_ops.ipynb" in page and "notebook_buttons.js" in page
    assert "https://owner.github.io/course/book/03-rare-nan.html" in notebook


def test_the_workflow_deploys_the_site_with_the_rights_that_pages_asks_for():
    deploy = JOBS["deploy"]
    assert step_that_uses("deploy", "actions/deploy-pages@") and deploy["needs"] == "build"
    assert deploy["permissions"] == {"pages": "write", "id-token": "write"}
    assert deploy["environment"]["name"] == "github-pages"
