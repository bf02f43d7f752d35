import math

from teachsafe.lab.outlines import Axis, Outline, outline


def test_values_span_the_box_from_its_top_left_corner():
    assert outline([4, 1, 0], Axis(0, 4)) == Outline("0,0 50,75 100,100", None)
    assert outline([100, 10, 0], Axis(1, 100, log=True)).points == "0,0 50,50 100,100"


def test_a_curve_ends_at_its_first_value_that_is_not_finite():
    assert outline([2, math.inf, 1], Axis(0, 4)) == Outline("0,50", (50, 50))
    assert outline([math.nan, math.nan], Axis(0, 4)) == Outline("", (0, 0))


def test_a_huge_value_leaves_the_box_and_its_cross_stays_inside():
    assert outline([2, 1e30, math.nan], Axis(0, 4)) == Outline("0,50 50,-20", (100, 0))
