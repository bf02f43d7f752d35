import math
import warnings
import xml.etree.ElementTree as ElementTree

import pytest

from teachsafe.lab import explorer, plots, quiz
from teachsafe.lab.demos import errors, loss_curves
from teachsafe.lab.explorer import Control


def draw(power):
    return plots.curves({"a": [1, 2**power / (power - 3)]}), f"power <{power}>"


def test_both_hosts_show_the_same_frames():
    controls = {"power": Control("Power", [4, 5], start=5)}
    static, (slider, view) = explorer.static_explorer(draw, controls), explorer.live_explorer(draw, controls).children
    for index, caption in [(1, "power &lt;5&gt;"), (0, "power &lt;4&gt;")]:
        slider.index = index
        assert caption in view.value
        assert f'data-at="{index}">{view.value.split("</style>")[1]}</template>' in static


def test_a_callbacks_exception_is_shown():
    slider, view = explorer.live_explorer(draw, {"power": Control("Power", [4, 3])}).children
    slider.index = 1
    assert "ZeroDivisionError" in view.value


@pytest.mark.parametrize(
    "run, mark", [([1, 2, math.nan], "NaN at step 2"), ([math.inf, 1], "Inf at step 0")]
)
def test_a_plot_marks_where_a_run_went_wrong(run, mark):
    picture = ElementTree.fromstring(
        plots.svg(plots.curves({"a": run}), 'a "plot"').replace("xlink:", "")
    )
    assert mark in "".join(picture.itertext())
    assert picture.get("aria-label") == 'a "plot"'


@pytest.mark.parametrize(
    "value, text",
    [(0.69314, "0.693"), (1234, "1230"), (3e5, "3e5"), (1e-12, "1e-12"), (0, "0"), (-2.5, "-2.5")],
)
def test_numbers_are_short(value, text):
    assert plots.number(value) == text


@pytest.mark.parametrize("options, answer", [({"a": "why", "b": ""}, 1), ({"a": "why"}, 0)])
def test_an_incomplete_quiz_is_refused(options, answer):
    with pytest.raises(ValueError, match="explanation for every option"):
        quiz.quiz("?", options, answer)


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


def test_the_errors_page_shows_only_the_blocks_own_warnings(capsys):
    with errors.caught():
        warnings.warn_explicit("old", DeprecationWarning, "jupyter_client/session.py", 1)
        warnings.warn("unclosed", ResourceWarning, stacklevel=1)
        warnings.warn("mine", stacklevel=1)
    assert capsys.readouterr().out == "UserWarning: mine\n"
