"""The game: a patient as HTML, which clinic.js brings to life on the site and in a notebook."""

import math
import random
from functools import cache
from pathlib import Path

from markupsafe import Markup

from teachsafe.core.errors import InputError
from teachsafe.core.templates import render_html
from teachsafe.lab.clinic import debrief
from teachsafe.lab.clinic.causes import CAUSES, HEALTHY
from teachsafe.lab.clinic.measurements import BUDGET, MEASUREMENTS
from teachsafe.lab.clinic.patients import KINDS, LEVELS, Patient, admit
from teachsafe.lab.clinic.signs import SIGNS, largest_movement
from teachsafe.lab.host import display_html, on_static_site
from teachsafe.lab.plots import GREEN, GREY, number
from teachsafe.lab.sketch import sketch

PATIENTS_OF_EACH_KIND = 2  # On the site.
FOLDER = Path(__file__).parent


def play(level: str | None = None) -> None:
    """Shows a new patient: "easy", "medium", "hard" or any. The site shows a fixed set."""
    if level not in (None, *LEVELS):
        raise InputError(f"there is no level {level!r}; choose from {', '.join(LEVELS)}.")
    if on_static_site():
        patients = site_patients()
    else:
        rng = random.Random()
        kind = rng.choice([each for each in KINDS if level in (None, each.level)])
        patients = [admit(kind, rng, with_repair=True)]
    display_html(game(patients), "The clinic. Run this cell again to play.")


@cache
def site_patients() -> list[Patient]:
    """From easy to hard, and within a level in an order that gives nothing away."""
    kinds = [*KINDS * PATIENTS_OF_EACH_KIND]
    random.Random(0).shuffle(kinds)
    kinds.sort(key=lambda kind: LEVELS.index(kind.level))
    return [admit(kind, random.Random(at), with_repair=True) for at, kind in enumerate(kinds)]


def game(patients: list[Patient]) -> Markup:
    """The first patient's chart, and a waiting room if there are more."""
    numbered = dict(enumerate(patients, start=1))
    return render_html(
        "lab/clinic/templates/game.html.jinja",
        css=(FOLDER / "clinic.css").read_text(encoding="utf-8"),
        script=(FOLDER / "clinic.js").read_text(encoding="utf-8"),
        charts={
            at: _chart(each, at if len(patients) > 1 else None) for at, each in numbered.items()
        },
        numbers_by_level={
            level: [at for at, each in numbered.items() if each.kind.level == level]
            for level in LEVELS
        },
    )


def _chart(patient: Patient, position: int | None) -> Markup:
    curves, cause = patient.measure("curves"), CAUSES[patient.kind.cause]
    orderable = {name: each for name, each in MEASUREMENTS.items() if each.price}
    return render_html(
        "lab/clinic/templates/patient.html.jinja",
        position=position,
        kind=patient.kind,
        script=patient.script,
        curves=curves,
        complaint=patient.kind.complaint.words.format(**curves),
        chance=("guessing", math.log(curves["classes"])),
        budget=BUDGET,
        measurements=orderable,
        results={name: patient.measure(name) for name in orderable},
        worth={name: debrief.worth_of(name, patient) for name in orderable},
        causes=CAUSES,
        cause=cause,
        link=f"../{cause.section.path}" if on_static_site() else cause.section.url,
        evidence=debrief.evidence(patient),
        suspects=debrief.suspects(patient),
        par=debrief.par(patient),
        objections=debrief.objections(patient),
        repaired=None if patient.kind.cause == HEALTHY else patient.repaired,
        usual_movement=[sign.without for sign in SIGNS if sign.read is largest_movement],
        sketch=sketch,
        before_and_after=[(GREY, "6 3"), (GREEN, "none")],
        number=number,
        percent="{:.0%}".format,
    )
