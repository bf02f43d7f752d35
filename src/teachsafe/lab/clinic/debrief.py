"""What the game says about a patient's measurements, once the reader has named a cause."""

from dataclasses import dataclass

from teachsafe.lab.clinic.causes import CAUSES
from teachsafe.lab.clinic.measurements import MEASUREMENTS
from teachsafe.lab.clinic.patients import Patient
from teachsafe.lab.clinic.signs import SIGNS, Sign, separating, signs_of
from teachsafe.lab.plots import number


@dataclass(frozen=True)
class Worth:
    """What one measurement was worth for one patient."""

    role: str  # "decided", "look-alike", "useful" or "wasted". The game's script reads it.
    words: str
    rules_out: tuple[str, ...] = ()


def worth_of(measurement: str, patient: Patient) -> Worth:
    """Judges a measurement by the causes that fit the complaint, as the reader had to."""
    cause, suspects = patient.kind.cause, patient.kind.complaint.suspects
    own = signs_of(cause)
    if any(sign.measurement == measurement for sign in own):
        return Worth("decided", "It showed the cause.")
    tested = [sign for sign in SIGNS if sign.measurement == measurement and sign.cause in suspects]
    if not tested:
        return Worth("wasted", "Wasted: it tests nothing that fits this complaint.")
    cleared = tuple(sign.cause for sign in tested if sign.rules_out(patient.measure))
    if not cleared:
        return Worth("useful", "A fair try, but the real fault also disturbs this measurement.")
    look_alikes = {other for sign in own for other in sign.also_with}
    labels = " and ".join(f"“{CAUSES[each].label}”" for each in cleared)
    role = "look-alike" if look_alikes.intersection(cleared) else "useful"
    return Worth(role, f"It ruled out {labels}.", cleared)


def evidence(sign: Sign, patient: Patient) -> str:
    """Says what a sign reads for this patient, and what it reads with its cause and without."""
    shown = number(sign.value(patient.measure))
    return (
        f"In “{MEASUREMENTS[sign.measurement].title}”, {sign.quantity} is {shown}. "
        f"When {_in_a_sentence(CAUSES[sign.cause].label)}, it is {sign.bound_with_cause}. "
        f"In this clinic's healthy runs it is {sign.bound_without}."
    )


def objections(patient: Patient) -> dict[str, str]:
    """For each wrong diagnosis, the evidence against it."""
    cause = patient.kind.cause
    found = {}
    for guess in CAUSES.keys() - {cause}:
        against = [sign for sign in signs_of(guess) if sign.rules_out(patient.measure)]
        found[guess] = evidence(against[0] if against else separating(cause, guess), patient)
    return dict(sorted(found.items()))


def _in_a_sentence(label: str) -> str:
    return label[0].lower() + label[1:]
