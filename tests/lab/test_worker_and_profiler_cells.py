import os
import re
import warnings
from types import SimpleNamespace

import pytest

from project import text_of
from teachsafe.lab.demos import slow_training


@pytest.mark.parametrize("chapter", ["08-reproducibility", "09-slow-training"])
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_worker_cells_say_that_they_skip_where_workers_are_not_forked(chapter, method, capsys):
    cells = re.findall(r"ipython3\n(?::.*?\n)?(.*?)```", text_of(f"book/{chapter}.md"), re.S)
    (cell,) = [each for each in cells if "get_start_method" in each]
    # With no loader in reach, any attempt to start a worker would raise.
    exec(cell, {"multiprocessing": SimpleNamespace(get_start_method=lambda: method)})
    assert capsys.readouterr().out.startswith("Skipped")


@pytest.mark.filterwarnings("error")
def test_quiet_hides_notices_and_gives_stderr_back_after_an_error(capfd):
    with pytest.raises(KeyError), slow_training.quiet():
        os.write(2, b"notice")
        warnings.warn("notice", stacklevel=1)
        raise KeyError
    os.write(2, b"heard")
    assert capfd.readouterr().err == "heard"
