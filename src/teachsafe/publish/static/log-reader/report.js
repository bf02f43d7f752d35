// Shows an answer of in_browser.py. It may quote the log, so all of it is set as text.
import { drawLegend, drawPlot } from "./plot.js";

const SITE = new URL("../../", import.meta.url);

export const part = (name) => document.getElementById(`reader-${name}`);
export const menus = [...part("choices").querySelectorAll("select")];

let shown = null;

export function showAnswer(answer) {
  shown = answer.plot ? answer : null;
  part("problem").textContent = answer.problem ?? "";
  part("report").hidden = part("advice").hidden = !shown;
  if (shown) showReport(answer);
  // After a problem the menus stay, since a choice in them may be its cause.
  for (const menu of menus) {
    const names = menu.name === "run" ? answer.runs : answer.columns;
    if (names) fillMenu(menu, names, menu.name === "run" ? answer.shapes : undefined);
  }
  part("choices").hidden = menus.every((menu) => !menu.length);
}

export function clearMenus() {
  for (const menu of menus) menu.replaceChildren();
}

function showReport(answer) {
  part("report").dataset.shape = answer.shape;
  for (const name of ["shape", "summary", "experiment"]) part(name).textContent = answer[name];
  for (const name of ["evidence", "causes", "used"]) fillList(part(name), answer[name]);
  const [heading, comparison] = Object.entries(answer.comparison)[0] ?? ["", []];
  part("comparison").querySelector("h3").textContent = heading;
  fillList(part("comparison"), comparison);
  part("reading").textContent = answer.reading.label;
  part("reading").href = new URL(answer.reading.path, SITE);
  part("runs").hidden = answer.runs.length < 2;
  part("runs").textContent = `The log holds ${answer.runs.length} runs. This is “${answer.run}”.`;
  part("legend").replaceChildren(...drawLegend(answer.plot));
  redraw();
}

function fillList(section, sentences) {
  const items = sentences.map((textContent) =>
    Object.assign(document.createElement("li"), { textContent }),
  );
  section.querySelector("ul").replaceChildren(...items);
  section.hidden = !items.length;
}

function fillMenu(menu, names, shapes) {
  const chosen = menu.value;
  const isRun = menu.name === "run";
  const options = names.map((name, at) => new Option(shapes ? `${name}: ${shapes[at]}` : name, name));
  // A choice stays on show even if it is no longer offered, so that it can be taken back.
  if (chosen && !names.includes(chosen)) options.push(new Option(chosen, chosen));
  menu.replaceChildren(new Option(isRun ? "the worst" : "automatic", ""), ...options);
  menu.value = chosen;
  menu.parentElement.hidden = isRun && names.length < 2 && !chosen;
}

function redraw() {
  const width = part("plot").clientWidth;
  if (shown && width) {
    part("plot").replaceChildren(drawPlot(shown.plot, width, `Loss curves. ${shown.summary}`));
  }
}

// Drawing changes the plot's height, which must not happen within the observer's own call.
new ResizeObserver(() => requestAnimationFrame(redraw)).observe(part("plot"));
