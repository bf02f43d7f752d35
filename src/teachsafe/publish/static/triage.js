// Asks the triage chart's questions one at a time. The symptoms, experiments and results are read
// from the chart on the page, and the address says which question is open:
//   #SECTION  its experiment      #SECTION--RESULT  one row of its table      ?chart  the whole chart
(() => {
  const chart = document.getElementById("triage-chart");
  const part = (name) => document.getElementById(`ts-triage-${name}`).content.cloneNode(true);
  const slot = (root, name) => root.querySelector(`[data-slot="${name}"]`);
  const copy = (element) => [...element.cloneNode(true).childNodes];
  const rowsOf = (root) => [...root.querySelector("tbody").rows];
  const sections = [...chart.querySelectorAll(":scope > section")];
  const resultId = (section, row) =>
    `${section.id}--${row.cells[0].textContent.toLowerCase().match(/\w+/g).join("-")}`;

  // A search result names a section, and the word that was found may be in any of its rows.
  const isSearchResult = location.hash && document.referrer.includes("/search.html");
  if (isSearchResult || new URLSearchParams(location.search).has("chart")) {
    chart.querySelector("h1").after(part("return"));
    return;
  }

  function picturesOf(hash) {
    return [...part("pictures").querySelectorAll("a")]
      .filter((link) => link.getAttribute("href").endsWith(`.html${hash}`))
      .map((link) => link.querySelector("svg"));
  }

  function choice(address, cell, picture) {
    const [item, link, text] = ["li", "a", "span"].map((tag) => document.createElement(tag));
    link.href = address;
    text.append(...copy(cell.querySelector("p")));
    link.append(picture ?? "", text);
    item.append(link);
    return item;
  }

  function titleOf(section) {
    const heading = section.querySelector("h2").cloneNode(true);
    heading.querySelector(".headerlink")?.remove();
    return heading.textContent;
  }

  function symptomStep() {
    const step = part("symptom");
    for (const row of rowsOf(chart)) {
      const address = row.cells[1].querySelector("a").getAttribute("href");
      const [picture] = picturesOf(address);
      slot(step, picture ? "pictured" : "others").append(choice(address, row.cells[0], picture));
    }
    return step;
  }

  function experimentStep(section) {
    const step = part("experiment");
    slot(step, "title").append(titleOf(section));
    slot(step, "experiment").append(section.querySelector(":scope > p").cloneNode(true));
    slot(step, "pictures").append(...picturesOf(`#${section.id}`));
    for (const row of rowsOf(section)) {
      slot(step, "results").append(choice(`#${resultId(section, row)}`, row.cells[0]));
    }
    const otherwise = slot(step, "otherwise");
    if (otherwise.querySelector("a").getAttribute("href") === `#${section.id}`) otherwise.remove();
    return step;
  }

  function meaningStep(section, row) {
    const step = part("meaning");
    slot(step, "title").append(titleOf(section));
    slot(step, "result").append(...copy(row.cells[0].querySelector("p")));
    slot(step, "meaning").append(...copy(row.cells[1]));
    // Where all the rows share one link to a chapter, the chart has it beside the experiment.
    const shared = [...section.querySelectorAll(":scope > p > a")].find((link) => /^\d+:/.test(link.text));
    if (shared && !row.querySelector("a")) slot(step, "reading").append(shared.cloneNode(true), ".");
    else slot(step, "reading").remove();
    return step;
  }

  // The step that the address names, and the address of the one before it.
  function currentStep() {
    const id = location.hash.slice(1);
    const section = sections.find((each) => each.id === id.split("--")[0]);
    if (!section) return { content: symptomStep(), number: 1 };
    const row = rowsOf(section).find((each) => resultId(section, each) === id);
    if (!row) return { content: experimentStep(section), number: 2, section, parent: "#start" };
    return { content: meaningStep(section, row), number: 3, section, parent: `#${section.id}` };
  }

  const view = document.createElement("div");
  view.className = "ts-triage";
  view.append(part("frame"));
  let open; // The step on show.
  let depth = -1; // How many of the history's entries before this one are steps of this visit.

  function show() {
    depth = history.state?.triageDepth ?? depth + 1;
    history.replaceState({ triageDepth: depth }, "");
    open = currentStep();
    view.querySelector(".ts-triage-step").replaceChildren(open.content);
    slot(view, "progress").textContent = `Step ${open.number} of 3`;
    slot(view, "back").hidden = slot(view, "restart").hidden = !open.parent;
    slot(view, "switch").href = open.section ? `?chart#${open.section.id}` : "?chart";
  }

  function move() {
    show();
    view.querySelector("h2").focus({ preventScroll: true });
    window.scrollTo({ top: 0, behavior: "instant" });
  }

  // A reader who came straight to a later step has no earlier one in the history.
  slot(view, "back").addEventListener("click", () => {
    if (depth > 0) return history.back();
    history.replaceState(history.state, "", open.parent);
    move();
  });
  window.addEventListener("hashchange", move);
  // The theme's "Skip to main content" would change the address, and with it the step.
  document.querySelector('a[href="#main-content"]')?.addEventListener("click", (event) => {
    event.preventDefault();
    view.querySelector("h2").focus();
  });
  show();
  chart.querySelector("h1").after(view);
})();
