"""Checks that a page in the browser can be read and tapped on a phone."""

from pathlib import Path

# All in CSS pixels, as rendered.
SMALLEST_TEXT = 9
SMALLEST_TARGET = 24
SMALLEST_SLIDER = 40

MEASURE = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def phone_problems(page):
    """Lists plot text that is too small or overlaps, and controls that are too small to tap.

    It covers every frame of every explorer, and leaves the page as it was. Open the folds first.
    """
    found = page.evaluate(MEASURE)
    problems = [
        f"{each['text']!r} is {each['px']:.1f} px in: {each['plot']}"
        for each in found["texts"]
        if each["px"] < SMALLEST_TEXT
    ]
    problems += [f"{each['texts']} overlap in: {each['plot']}" for each in found["overlaps"]]
    problems += [
        f"a target of {each['px']:.0f} px: {each['name']}"
        for each in found["targets"]
        if each["px"] < (SMALLEST_SLIDER if each["slider"] else SMALLEST_TARGET)
    ]
    return sorted(set(problems))
