// Plays the clinic. It listens on the document, because a notebook may run this script before
// the patient is on the page, and runs it again for every patient.
window.tsClinic ??= (() => {
  const STORAGE_KEY = "teachsafe:clinic";
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const ordered = (patient) =>
    all(patient, "[data-turn]").sort((a, b) => a.dataset.turn - b.dataset.turn);
  const spent = (patient) =>
    ordered(patient).reduce((sum, button) => sum + Number(button.dataset.price), 0);
  const isUnavailable = (button) => button.getAttribute("aria-disabled") === "true";

  function order(patient, button) {
    if (isUnavailable(button)) return;
    const reading = button.nextElementSibling;
    reading.hidden = !reading.hidden;
    button.setAttribute("aria-expanded", !reading.hidden);
    if (button.dataset.turn || patient.classList.contains("ts-closed")) return;
    button.dataset.turn = ordered(patient).length + 1;
    button.querySelector(".ts-price").textContent = `paid ${button.dataset.price}`;
    const left = patient.dataset.budget - spent(patient);
    patient.querySelector(".ts-left").textContent = left;
    for (const other of all(patient, "[data-order]:not([data-turn])")) {
      other.setAttribute("aria-disabled", other.dataset.price > left);
    }
  }

  function diagnose(patient, button) {
    const menu = patient.querySelector("select");
    if (!menu.value) return menu.focus();
    menu.disabled = button.disabled = true;
    patient.classList.add("ts-closed");
    for (const each of all(patient, "[data-order]")) each.removeAttribute("aria-disabled");
    const debrief = patient.querySelector(".ts-debrief");
    const right = menu.value === patient.dataset.cause;
    debrief.classList.toggle("right", right);
    debrief.querySelector(`[data-guess="${menu.value}"]`).hidden = false;
    const wasted = reviewOrders(patient, right);
    debrief.querySelector(".ts-spent").textContent =
      `${spent(patient)} of ${patient.dataset.budget} units` +
      (wasted ? `, and could have saved ${wasted}` : "");
    debrief.hidden = false;
    debrief.focus();
    if (patient.dataset.number) remember(patient, right);
  }

  // Lists the orders as they were made, and returns the units that were wasted.
  function reviewOrders(patient, right) {
    const ruledOut = new Set();
    let decided = false;
    let wasted = 0;
    for (const button of ordered(patient)) {
      const line = patient.querySelector(`[data-worth="${button.dataset.order}"]`);
      const { role } = line.dataset;
      const rulesOut = line.dataset.rulesOut.match(/\w+/g) ?? [];
      const isRepeat = rulesOut.length > 0 && rulesOut.every((cause) => ruledOut.has(cause));
      const isLate = right && decided && role === "useful";
      if (isRepeat || isLate) {
        line.lastElementChild.textContent = "Not needed: an earlier measurement had settled this.";
      }
      if (isRepeat || isLate || role === "wasted") wasted += Number(button.dataset.price);
      decided ||= role === "decided";
      for (const cause of rulesOut) ruledOut.add(cause);
      line.hidden = false;
      line.parentElement.append(line);
    }
    return wasted;
  }

  // The rest is for the site, where there is a waiting room. A browser may refuse storage.
  let outcomes = {};
  try {
    outcomes = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {};
  } catch {}

  function remember(patient, right) {
    outcomes[patient.dataset.number] = right ? "solved" : "missed";
    try {
      localStorage.setItem(STORAGE_KEY, JSON.stringify(outcomes));
    } catch {}
    markWaitingRoom(patient.closest(".ts-clinic"));
  }

  function markWaitingRoom(clinic) {
    const current = clinic.querySelector(".ts-patient").dataset.number;
    for (const button of all(clinic, ".ts-waiting-room button")) {
      const number = button.dataset.admit;
      const outcome = outcomes[number] ?? "waiting";
      button.className = outcome;
      button.setAttribute("aria-label", `Patient ${number}, ${outcome}`);
      button.setAttribute("aria-current", number === current);
    }
    clinic.querySelector(".ts-solved").textContent = all(clinic, "button.solved").length;
  }

  // The first patient after this one who has not been seen, or else simply the next.
  function nextAfter(clinic, current) {
    const numbers = all(clinic, "template").map((each) => each.dataset.patient);
    const queue = [...numbers.slice(current), ...numbers.slice(0, current)];
    return queue.find((number) => !outcomes[number]) ?? queue[0];
  }

  const seen = new Map(); // A patient who is called back keeps their orders and their debrief.

  function admit(clinic, number) {
    const leaving = clinic.querySelector(".ts-patient");
    seen.set(leaving.dataset.number, leaving);
    const chart = clinic.querySelector(`template[data-patient="${number}"]`);
    leaving.replaceWith(seen.get(number) ?? chart.content.cloneNode(true));
    markWaitingRoom(clinic);
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest(".ts-clinic button");
    if (!button) return;
    const clinic = button.closest(".ts-clinic");
    const patient = clinic.querySelector(".ts-patient");
    if ("order" in button.dataset) return order(patient, button);
    if ("diagnose" in button.dataset) return diagnose(patient, button);
    const wanted = button.dataset.admit;
    admit(clinic, wanted === "next" ? nextAfter(clinic, Number(patient.dataset.number)) : wanted);
    clinic.querySelector(".ts-waiting-room").open = false;
    clinic.querySelector(".ts-kicker").focus({ preventScroll: true });
    clinic.scrollIntoView({ behavior: "instant" });
  });

  const withWaitingRoom = document.querySelector(".ts-clinic:has(.ts-waiting-room)");
  if (withWaitingRoom) admit(withWaitingRoom, nextAfter(withWaitingRoom, 0));
  return true;
})();
