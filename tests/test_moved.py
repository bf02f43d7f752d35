"""Old import paths. tests/release1 checks that those of the released notebooks are all there."""

from importlib import import_module

import numpy as np
import pytest
from sklearn.datasets import load_wine

from teachsafe.moved import MOVED, MOVED_ELSEWHERE


@pytest.mark.parametrize("old_path", sorted(MOVED.keys() - MOVED_ELSEWHERE.keys()))
def test_an_old_path_yields_the_module_itself(old_path):
    assert import_module(old_path) is import_module(MOVED[old_path])


def test_the_wines_of_the_old_chapter_7_are_raw_tables():
    from teachsafe.lab.serving import wines

    table, y, held_out, y_held_out = wines()
    raw, grower = load_wine(return_X_y=True)
    assert (len(table), len(held_out)) == (118, 60)
    assert np.array_equal(table, raw[table.index]) and np.array_equal(y, grower[table.index])
    assert np.array_equal(y_held_out, grower[held_out.index])


def test_the_wines_of_the_old_chapter_5_are_standardized_with_two_classes():
    from teachsafe.lab import flat_runs
    from teachsafe.lab.demos import flat_loss

    X, y = flat_runs.wines()
    raw, grower = load_wine(return_X_y=True)
    assert np.allclose(X, (raw - raw.mean(0)) / raw.std(0, ddof=1), atol=1e-5)
    assert np.array_equal(y[:, 0], grower == 1)
    assert not hasattr(flat_loss, "wines")
