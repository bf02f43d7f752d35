"""Every function, argument and attribute on release 1's API page is still there."""

import inspect
import re

import pytest
import torch

import teachsafe
from project import text_of

PAGE = text_of("tests/release1/frozen/api.md")
SECTIONS = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S))


def documented_parameters(name):
    parameters = re.search(rf"```python\nteachsafe\.{name}\((.*)\)\n```", SECTIONS[name])[1]
    return inspect.signature(eval(f"lambda {parameters}: None")).parameters


def documented_attributes(name):
    """The names in the first column of the section's table."""
    first_column = re.findall(r"^\| (`.*?) \|", SECTIONS[name], re.M)
    return re.findall(r"`(\w+)`", " ".join(first_column))


def assert_has(result, attributes):
    assert attributes
    assert [name for name in attributes if not hasattr(result, name)] == []


@pytest.mark.parametrize("name", SECTIONS)
def test_a_function_takes_the_documented_arguments(name):
    documented = documented_parameters(name)
    today = inspect.signature(getattr(teachsafe, name)).parameters
    for position, (argument, promised) in enumerate(documented.items()):
        assert (today[argument].kind, today[argument].default) == (promised.kind, promised.default)
        if promised.kind is not promised.KEYWORD_ONLY:
            assert list(today)[position] == argument
    for added in today.keys() - documented.keys():
        assert today[added].default is not inspect.Parameter.empty


def test_a_diagnosis_has_its_attributes():
    assert_has(teachsafe.diagnose([0.7, 0.6, float("nan")]), documented_attributes("diagnose"))


def test_a_finding_has_its_attributes():
    x = torch.zeros(2, requires_grad=True)
    finding = teachsafe.find_nonfinite(lambda: x.sqrt().sum())
    assert_has(finding, documented_attributes("find_nonfinite"))


def test_a_scan_has_its_attributes(tmp_path):
    torch.save({"weight": torch.tensor([torch.nan])}, tmp_path / "last.pt")
    result = teachsafe.scan(tmp_path)
    assert_has(result, ["newest_clean", "files"])
    assert_has(result.files[0], documented_attributes("scan"))
    assert_has(result.files[0].nonfinite[0], ["name", "nan", "inf", "size"])
