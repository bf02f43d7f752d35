"""What the game says about a patient's measurements, once the reader has named a cause."""

from dataclasses import dataclass

from teachsafe.lab.clinic.causes import CAUSES, HEALTHY
from teachsafe.lab.clinic.measurements import MEASUREMENTS
from teachsafe.lab.clinic.patients import Patient
from teachsafe.lab.clinic.signs import SIGNS, Sign, signs_of


@dataclass(frozen=True)
class Worth:
    """What one measurement was worth for one patient."""

    role: str  # "decided", "look-alike", "useful" or "wasted". The game's script reads it.
    words: str
    rules_out: tuple[str, ...] = ()


def suspects(patient: Patient) -> list[str]:
    """The causes that fit all that the reader is told for free."""
    impossible = () if patient.script.dropout else ("dropout_when_predicting",)
    return [cause for cause in patient.kind.complaint.suspects if cause not in impossible]


def worth_of(measurement: str, patient: Patient) -> Worth:
    """Judges a measurement by the suspects, as the reader had to."""
    own = signs_of(patient.kind.cause)
    if any(sign.measurement == measurement for sign in own):
        return Worth("decided", "It showed the cause.")
    tested = [
        sign
        for sign in SIGNS
        if sign.measurement == measurement and sign.cause in suspects(patient)
    ]
    if not tested:
        return Worth("wasted", "Wasted: it tests none of the suspects.")
    cleared = tuple(sign.cause for sign in tested if sign.rules_out(patient.measure))
    if not cleared:
        return Worth("useful", "A fair try, but the real fault also disturbs this measurement.")
    look_alikes = {other for sign in own for other in sign.also_with}
    role = "look-alike" if look_alikes.intersection(cleared) else "useful"
    labels = ", ".join(f"“{CAUSES[each].label}”" for each in cleared)
    return Worth(role, f"It ruled out {labels}.", cleared)


def par(patient: Patient) -> int:
    """What it costs to test the suspects from the cheapest measurement up, to the answer."""
    spent, left = 0, set(suspects(patient)) - {HEALTHY}
    for name in sorted(MEASUREMENTS, key=lambda name: MEASUREMENTS[name].price):
        if any(sign.measurement == name and sign.cause in left for sign in SIGNS):
            spent += MEASUREMENTS[name].price
            worth = worth_of(name, patient)
            if worth.role == "decided":
                break
            left -= set(worth.rules_out)
    return spent


def evidence(patient: Patient) -> str:
    """Says what settles the patient's cause."""
    cause, signs = CAUSES[patient.kind.cause], signs_of(patient.kind.cause)
    return _reading(signs[0], cause.found, patient) if signs else cause.found


def objections(patient: Patient) -> dict[str, str]:
    """For each wrong diagnosis, the evidence against it."""
    found = {}
    for guess in CAUSES:
        if guess in (patient.kind.cause, HEALTHY):
            continue
        sign = signs_of(guess)[0]
        if sign.rules_out(patient.measure):
            found[guess] = _reading(sign, CAUSES[guess].not_found, patient)
        else:
            title = MEASUREMENTS[sign.measurement].title
            found[guess] = f"“{title}” cannot settle that here, because the real fault disturbs it."
    return found if patient.kind.cause == HEALTHY else {HEALTHY: "", **found}


def _reading(sign: Sign, words: str, patient: Patient) -> str:
    title = MEASUREMENTS[sign.measurement].title
    return f"Look at “{title}”. {words.format(sign.value(patient.measure))}"
