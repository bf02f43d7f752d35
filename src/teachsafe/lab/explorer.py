"""Shows a plot under controls: as live widgets in a notebook, as precomputed frames on the site.

A frame is the plot and the caption for one position of each control.
"""

import itertools
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ipywidgets as widgets
from IPython.display import display
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from teachsafe.core.templates import render_html
from teachsafe.lab.host import display_html, on_static_site, styled, unique_id
from teachsafe.lab.plots import number
from teachsafe.lab.svg import inline_svg

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

# Takes each control's value by keyword, and returns a plot and its caption.
Draw = Callable[..., tuple[Axes | Figure, str]]


@dataclass(frozen=True)
class Control:
    """One setting of an explorer.

    Numbers make a slider, `[False, True]` a checkbox, and strings a menu.
    """

    label: str
    values: Sequence[Any]
    start: Any = None  # The first value if None.
    resets_with: str | None = None  # The keyword of a control that sends this one to its start.

    @property
    def start_index(self) -> int:
        return 0 if self.start is None else list(self.values).index(self.start)

    @property
    def kind(self) -> str:
        if isinstance(self.values[0], bool):
            return "checkbox"
        return "menu" if isinstance(self.values[0], str) else "slider"

    @property
    def names(self) -> list[str]:
        """The values as the learner reads them."""
        return [each if isinstance(each, str) else number(each) for each in self.values]


def explore(draw: Draw, **controls: Control) -> None:
    """Shows `draw(**values)`, a plot and its caption, under one control per keyword."""
    if on_static_site():
        display_html(static_explorer(draw, controls), "An interactive plot")
    else:
        # As `display(widget)` does, but a saved copy then shows a sentence and not a repr.
        widget = live_explorer(draw, controls)
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        text = "An interactive plot. Run this cell again to use it."
        display({WIDGET_VIEW: view, "text/plain": text}, raw=True)


def render_frame(draw: Draw, controls: dict[str, Control], positions: Sequence[int]) -> Markup:
    """Draws the frame for these positions, each an index into its control's values."""
    values = {
        name: control.values[position]
        for (name, control), position in zip(controls.items(), positions, strict=True)
    }
    plot, caption = draw(**values)
    picture = inline_svg(plot, f"Plot. {caption.replace('`', '')}")
    return render_html("lab/templates/frame.html.jinja", picture=picture, caption=caption)


def static_explorer(draw: Draw, controls: dict[str, Control]) -> Markup:
    """Returns HTML that needs no kernel, because it holds a real run's frame for every setting."""
    settings = itertools.product(*(range(len(control.values)) for control in controls.values()))
    frames = {positions: render_frame(draw, controls, positions) for positions in settings}
    start = tuple(control.start_index for control in controls.values())
    ids = {name: unique_id(re.sub(r"\W+", "-", each.label)) for name, each in controls.items()}
    return render_html(
        "lab/templates/explorer.html.jinja",
        controls=controls,
        ids=ids,
        frames=frames,
        first_frame=frames[start],
    )


def live_explorer(draw: Draw, controls: dict[str, Control]) -> widgets.VBox:
    """Returns widgets that draw a new frame whenever a control moves."""
    # An HTML widget, because Colab stacks or flickers the plots of `Output` and `interact`.
    view = widgets.HTML()
    inputs = {name: _widget(control) for name, control in controls.items()}

    def redraw(change: object = None) -> None:
        positions = [int(getattr(each, "index", each.value)) for each in inputs.values()]
        try:
            view.value = styled(render_frame(draw, controls, positions))
        except Exception:
            # A callback's exception would otherwise vanish.
            view.value = render_html(
                "lab/templates/failed_frame.html.jinja", traceback=traceback.format_exc()
            )

    for name, control in controls.items():
        if control.resets_with:
            reset = partial(_set_value, inputs[name], inputs[name].value)
            inputs[control.resets_with].observe(reset, "value")
    for each in inputs.values():
        each.observe(redraw, "value")
    redraw()
    return widgets.VBox([*inputs.values(), view])


def _set_value(widget: widgets.Widget, value: Any, change: object) -> None:
    widget.value = value


def _widget(control: Control) -> widgets.Widget:
    common = {
        "description": control.label,
        "style": {"description_width": "13em"},
        "layout": {"width": "34em", "max_width": "98%"},
    }
    if control.kind == "checkbox":
        return widgets.Checkbox(value=bool(control.start_index), **common)
    if control.kind == "menu":
        return widgets.Dropdown(options=control.names, index=control.start_index, **common)
    return widgets.SelectionSlider(
        options=control.names, index=control.start_index, continuous_update=False, **common
    )
