import os
import tempfile
from pathlib import Path

import pytest

from teachsafe.grading.sandbox.colab_paths import ColabPaths

PATHS = ColabPaths(Path("/scratch"))
pytestmark = pytest.mark.skipif(os.name != "posix", reason="compares paths as Colab writes them")


def value_of(code):
    names = {"os": os, "Path": Path, "home": "/home", "n": 3}
    exec(compile(PATHS.parse(f"path = {code}"), "<cell>", "exec"), names)
    return str(names["path"])


@pytest.mark.parametrize(
    "code, expected",
    [
        ("'/tmp/best_model.pt'", "/scratch/.tmp/best_model.pt"),
        ("f'/tmp/epoch_{n:02d}.pt'", "/scratch/.tmp/epoch_03.pt"),
        ("f'/tmp/{n}/tmp'", "/scratch/.tmp/3/tmp"),
        ("'/tmp/' + str(n)", "/scratch/.tmp/3"),
        ("'/tmp/%d.pt' % n", "/scratch/.tmp/3.pt"),
        ("Path('/tmp') / 'a.pt'", "/scratch/.tmp/a.pt"),
        ("os.path.join('/content', 'a.pt')", "/scratch/a.pt"),
        ("(lambda path='/content/a/b.pt': path)()", "/scratch/a/b.pt"),
        ("'/content/drivers.pt'", "/scratch/drivers.pt"),
        ("'/content/drive/MyDrive/a.pt'", "/content/drive/MyDrive/a.pt"),
        ("'/tmpfs/a'", "/tmpfs/a"),
        ("'tmp/a'", "tmp/a"),
        ("'saved to /tmp/a'", "saved to /tmp/a"),
        ("home + '/tmp/a'", "/home/tmp/a"),
        ("home + f'/tmp/{n}'", "/home/tmp/3"),
        ("f'{home}/tmp/a'", "/home/tmp/a"),
        ("home; path += '/content'", "/home/content"),
    ],
)
def test_only_a_string_that_begins_such_a_path_is_changed(code, expected):
    assert value_of(code) == expected


def test_a_folder_that_really_exists_is_not_stood_in_for_but_a_file_is():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        assert value_of(repr(f"{folder}/a")) == f"{folder}/a"
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        assert value_of(repr(file.name)).startswith("/scratch/.tmp/")
