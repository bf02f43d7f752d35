import math

import pytest

from teachsafe.lab.demos import loss_curves


@pytest.mark.parametrize("seeds", [[1], pytest.param(range(100), marks=pytest.mark.full)], ids=str)
def test_each_break_has_its_shape(seeds):
    for seed in seeds:
        healthy, high, low, linear, column = (
            loss_curves.run(seed=seed, **settings) for settings in loss_curves.BREAKS.values()
        )
        assert healthy[-1] < 0.01 and 0.1 < linear[-1] < 0.2
        assert max(high) > 1e3 and not high[-1] < 0.6
        assert max(low) == min(low)
        assert max(column) > 100 and column[-1] == pytest.approx(math.log(2), abs=0.01)
