import math
import xml.etree.ElementTree as ElementTree

import pytest

from teachsafe.lab import plots
from teachsafe.lab.svg import inline_svg


@pytest.mark.parametrize(
    "run, mark", [([1, 2, math.nan], "NaN at step 2"), ([math.inf, 1], "Inf at step 0")]
)
def test_a_plot_marks_where_a_run_went_wrong(run, mark):
    picture = ElementTree.fromstring(
        inline_svg(plots.curves({"a": run}), 'a "plot"').replace("xlink:", "")
    )
    assert mark in "".join(picture.itertext())
    assert picture.get("aria-label") == 'a "plot"'


@pytest.mark.parametrize(
    "value, text",
    [(0.69314, "0.693"), (1234, "1230"), (3e5, "3e5"), (1e-12, "1e-12"), (0, "0"), (-2.5, "-2.5")],
)
def test_numbers_are_short(value, text):
    assert plots.number(value) == text
