import math

import pytest
from bs4 import BeautifulSoup

from teachsafe.lab.sketch import BOTTOM, RIGHT, TOP, sketch


def lines(*args, **options):
    picture = BeautifulSoup(sketch(*args, **options), "html.parser")
    points = [each["points"].split() for each in picture.select("polyline")]
    return [[tuple(map(int, point.split(","))) for point in line] for line in points]


def test_a_log_axis_spaces_equal_ratios_equally_and_a_short_series_fills_the_width():
    training, validation = lines({"a": [1000, 100, 10, 1], "b": [100, 1]}, "")
    heights = [y for _, y in training]
    assert heights[1] - heights[0] == pytest.approx(heights[3] - heights[2], abs=1)
    assert validation == [training[1], training[3]] and training[3][0] == RIGHT


@pytest.mark.parametrize("values", [[0, 0, 0], [1e38, 1e-30, 5], [2, 2, 2]])
def test_every_point_stays_inside_the_axes(values):
    (line,) = lines({"loss": values}, "")
    assert len(line) == 3 and all(TOP <= y <= BOTTOM for _, y in line)


def test_a_line_ends_before_its_first_nan_and_text_stays_text():
    series = {"<b>": [2, 1, math.nan, 1], "other": [1]}
    assert len(lines(series, "")[0]) == 2
    assert "NaN" in sketch(series, "") and "<b>" not in sketch(series, "<b>")


def test_the_legend_names_only_what_can_be_seen():
    training = [2, 9, 80, math.nan]
    assert "validation" not in sketch({"training": training, "validation": [math.nan] * 2}, "")
    one_value = sketch({"training": training, "validation": [5, math.nan]}, "")
    assert "validation" in one_value and 'class="dots"' in one_value
