import re

import pytest

from project import notebook_pages, stem, text_of
from teachsafe.core.package import NOTEBOOK_LAYERS, PACKAGE, files_to_ship
from teachsafe.publish.dependencies import files_behind, files_for


def behind(code):
    page = f"See `teachsafe.scan`.\n```{{code-cell}} ipython3\n{code}\n```\n"
    return {path.relative_to(PACKAGE).as_posix() for path in files_behind(page)}


@pytest.mark.parametrize(
    "statement",
    [
        "from teachsafe.lab.demos import overfitting",
        "from teachsafe.lab.demos import overfitting as demo",
        "from teachsafe.lab.demos import (\n    overfitting,\n)",
        "from teachsafe.lab.demos.overfitting import run",
        "%time import teachsafe.lab.demos.overfitting",
        "from teachsafe.lab import overfit_runs",
    ],
)
def test_a_page_depends_on_its_own_demo_and_on_what_that_uses(statement):
    files = behind(statement)
    demos = {name for name in files if name.startswith("lab/demos/")}
    assert demos == {"lab/demos/__init__.py", "lab/demos/overfitting.py"}
    assert {"moved.py", "lab/plots.py", "lab/lab.css", "lab/templates/plot.html.jinja"} <= files
    assert not [name for name in files if name.startswith(("checks/", "toolkit/scan/"))]


@pytest.mark.parametrize(
    "code, needed",
    [
        ("from teachsafe import BadStep", "toolkit/nonfinite/tracer.py"),
        ("import teachsafe\nteachsafe.diagnose(losses)", "toolkit/diagnose/advice.toml"),
        ("from teachsafe import check", "checks/templates/report.css"),
        ("from teachsafe.lab import clinic", "lab/clinic/templates/readings.html.jinja"),
        ("from teachsafe.lab.rare_batches import labelled", "lab/data.py"),
    ],
)
def test_public_names_templates_data_and_old_paths_are_followed(code, needed):
    assert needed in behind(code) - behind("import teachsafe")


def test_a_page_depends_only_on_the_assignment_that_it_checks():
    files = behind('from teachsafe import check\ncheck("ship_it", "Preprocessor")')
    feedback = {name for name in files if name.endswith("feedback.toml")}
    assert feedback == {"checks/assignments/ship_it/feedback.toml"}


def test_a_page_that_runs_nothing_depends_on_nothing():
    assert files_behind("Call `teachsafe.scan`.\n```python\nimport teachsafe\n```\n") == set()


def test_every_template_and_data_file_is_found_from_some_module():
    files = set(files_to_ship(*NOTEBOOK_LAYERS))
    modules = [path.relative_to(PACKAGE.parent) for path in files if path.suffix == ".py"]
    assert files_for(".".join(path.with_suffix("").parts) for path in modules) == files


@pytest.mark.parametrize("page", notebook_pages(), ids=stem)
def test_no_page_imports_in_a_way_that_the_build_would_miss(page):
    assert not re.search(r"import teachsafe as|import (lab|toolkit|demos)\b", text_of(page))
