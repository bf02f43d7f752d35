from accessibility import serious_findings
from playwright.sync_api import expect

from teachsafe.lab.clinic.causes import CAUSES


def admit(page, cause):
    """Opens the first patient with this cause, by way of the waiting room."""
    number = page.evaluate(
        """cause => [...document.querySelectorAll("template[data-patient]")]
            .find(each => each.content.querySelector(`[data-cause=${cause}]`)).dataset.patient""",
        cause,
    )
    page.get_by_text("Choose a patient").press("Enter")
    page.get_by_role("button", name=f"Patient {number},").press("Enter")
    return number


def order(page, *titles):
    for title in titles:
        page.get_by_role("button", name=title).press("Enter")


def diagnose(page, cause):
    page.get_by_label("Your diagnosis").select_option(label=CAUSES[cause].label)
    page.get_by_role("button", name="Name the cause").press("Enter")
    return page.locator(".ts-debrief")


def test_a_patient_is_solved_by_keyboard_on_a_phone_and_stays_solved(visit):
    page = visit("book/19-clinic.html", width=390, scheme="dark")
    number = admit(page, "leaked_feature")
    expect(page.locator(".ts-reading:visible, .ts-debrief:visible")).to_have_count(0)
    order(page, "Layer statistics", "One feature at a time", "Parity test")
    expect(page.locator(".ts-reading:visible")).to_have_count(3)
    expect(page.locator(".ts-budget")).to_contain_text("11 of 20")

    debrief = diagnose(page, "leaked_feature")
    expect(debrief).to_be_focused()
    assert debrief.inner_text().startswith("Right.")
    assert "You spent 9 of 20 units, and could have saved 5" in debrief.inner_text()
    expect(debrief.locator("li:visible")).to_contain_text(
        ["Wasted", "It showed the cause", "Not needed"]
    )
    expect(debrief.get_by_role("img", name="After the repair")).to_be_visible()
    assert debrief.get_by_role("link").get_attribute("href").endswith("data.html#a-perfect-score")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert serious_findings(page) == []

    page.get_by_role("button", name="Next patient").press("Enter")
    expect(page.locator(".ts-kicker").first).to_contain_text(f"Patient {int(number) + 1}")
    page.reload()
    expect(page.get_by_text("Choose a patient")).to_contain_text("1 of 46 solved")


def test_the_budget_holds_and_a_wrong_diagnosis_is_answered_with_evidence(visit):
    page = visit("book/19-clinic.html")
    admit(page, "healthy")
    order(page, "Lower learning rate", "Higher learning rate", "Linear baseline", "Parity test")
    expect(page.locator(".ts-budget")).to_contain_text("2 of 20")
    expect(page.locator(".ts-reading:visible")).to_have_count(3)
    admit(page, "dead_units")
    admit(page, "healthy")  # Leaving the room refunds nothing.
    expect(page.locator(".ts-budget")).to_contain_text("2 of 20")
    debrief = diagnose(page, "frozen_layer")
    assert debrief.inner_text().startswith("Not this one. Look at “Weight movement”")
    order(page, "Parity test")
    expect(page.locator(".ts-reading:visible")).to_have_count(4)
    expect(page.get_by_text("Choose a patient")).to_contain_text("0 of 46 solved")
