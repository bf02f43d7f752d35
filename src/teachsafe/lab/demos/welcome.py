"""The welcome page's demo and its gallery. publish/static/front-pages.css lays them out.

Neither names a first loss or a cause that chapter 1 asks the reader to predict.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from teachsafe.core.templates import render_html
from teachsafe.lab.demos import loss_curves, welcome_runs
from teachsafe.lab.host import display_html
from teachsafe.lab.outlines import Axis, Outline, outline
from teachsafe.lab.plots import number

GALLERY_AXIS = Axis(0, 4)  # Linear, as on most dashboards, and the same in every picture.
HEADROOM = 1.6  # The factor between the demo's extreme losses and the ends of its axis.
MOST_TICKS = 5
STEP_TICKS = (0, 50, 100)


@dataclass(frozen=True)
class Break:
    """One choice in the demo."""

    label: str
    code: str
    cause: str  # A key of `loss_curves.BREAKS`.
    headline: str

    @property
    def losses(self) -> tuple[float, ...]:
        return loss_curves.run(**loss_curves.BREAKS[self.cause])

    @property
    def peak(self) -> float:
        return max(filter(math.isfinite, self.losses))

    @property
    def measurement(self) -> str:
        """Compares the run with the healthy one, in a sentence."""
        if self is HEALTHY:
            return f"It ends at {number(self.losses[-1], 1)}. Now choose a way to break it."
        if self.peak > 2 * self.losses[0]:
            result = f"It peaks at {number(self.peak, 2)}"
        else:
            result = f"It ends {number(self.losses[-1] / HEALTHY.losses[-1], 2)} times too high"
        return f"{result}, and PyTorch raises no error."

    @property
    def axis(self) -> Axis:
        return Axis(min(HEALTHY.losses) / HEADROOM, max(self.peak, 1) * HEADROOM, log=True)

    @property
    def ticks(self) -> list[float]:
        """Powers of ten, evenly spaced, among which is 1."""
        low, high = math.ceil(math.log10(self.axis.low)), math.floor(math.log10(self.axis.high))
        stride = math.ceil((high - low + 1) / MOST_TICKS)
        return [10.0**power for power in range(low, high + 1) if power % stride == 0]


HEALTHY = Break("Leave it healthy", "lr=0.05", "nothing is wrong", "The loss falls, as it should.")
BREAKS = (
    Break("Raise the learning rate", "lr=100", "rate too high", "The loss explodes."),
    Break("Lower the learning rate", "lr=1e-12", "rate too low", "The loss never moves."),
    Break("Remove the activations", "nn.Identity()", "no non-linearity", "The loss stalls."),
    Break("Leave one input unscaled", "X[:, 20] >= 3000", "one huge column", "The loss spikes."),
)


@dataclass(frozen=True)
class Shape:
    """One picture in the gallery."""

    caption: str
    section: str  # The anchor in the triage to which it leads. The triage shows the picture too.
    fault: welcome_runs.Fault
    shows_validation: bool = False

    @cached_property
    def run(self) -> welcome_runs.Run:
        return welcome_runs.run(self.fault)

    @property
    def training(self) -> Outline:
        return outline(self.run.training, GALLERY_AXIS)

    @property
    def validation(self) -> Outline | None:
        return outline(self.run.validation, GALLERY_AXIS) if self.shows_validation else None


SHAPES = (
    Shape("Explodes, then NaN", "the-loss-is-nan", welcome_runs.growing_learning_rate),
    Shape("NaN without warning", "the-loss-is-nan", welcome_runs.nan_training_pixel),
    Shape("Climbs steadily", "the-loss-runs-away", welcome_runs.wrong_sign),
    Shape("Never moves", "the-loss-is-flat", welcome_runs.unrelated_labels),
    Shape("Spikes once", "the-loss-spikes", welcome_runs.mislabelled_batch),
    Shape("Spikes again and again", "the-loss-spikes", welcome_runs.sorted_examples),
    Shape("Jumps after a resume", "worse-after-a-resume", welcome_runs.head_not_loaded),
    Shape("Stops too high", "the-loss-stalls", welcome_runs.vanishing_learning_rate),
    Shape("Drops to 0 at once", "the-loss-is-too-good", welcome_runs.label_among_inputs),
    Shape("Validation rises", "validation-is-bad", welcome_runs.few_noisy_examples, True),
    Shape("Validation is NaN", "nan-outside-training", welcome_runs.nan_validation_pixel, True),
    Shape("Looks fine, fails in use", "production-is-bad", welcome_runs.no_fault, True),
)


def break_it() -> None:
    """Shows chapter 1's run and the four ways to break it, one click each."""
    last_step = loss_curves.STEPS - 1
    html = render_html(
        "lab/templates/welcome_demo.html.jinja",
        healthy=HEALTHY,
        choices=(HEALTHY, *BREAKS),
        step_ticks={step: round(100 * step / last_step, 1) for step in STEP_TICKS},
        outline=outline,
        number=number,
    )
    display_html(html, "A healthy run, and four ways to break it")


def gallery() -> None:
    """Shows a picture of each shape, as a link to its part of the triage."""
    html = render_html("lab/templates/welcome_gallery.html.jinja", shapes=SHAPES)
    display_html(html, "A gallery of loss curves")
