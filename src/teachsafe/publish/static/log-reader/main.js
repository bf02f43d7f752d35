// The log reader's controls. files.js gathers a log, python.js has worker.js diagnose it, and
// report.js shows the answer with plot.js.
import { Problem, fromDrop, fromFiles, fromSample, fromText } from "./files.js";
import { diagnose, stop } from "./python.js";
import { clearMenus, menus, part, showAnswer } from "./report.js";

const reader = document.getElementById("reader");
const sizes = JSON.parse(reader.dataset.sizes);
const progress = part("busy").querySelector("progress");

let log = null;
let good = null; // The log to compare with.
let turn = 0; // Counts what the reader asks for, so that a slow answer cannot replace a newer one.

function setStatus(words, isBusy = false) {
  if (part("status").textContent !== words) part("status").textContent = words;
  part("busy").hidden = !isBusy;
  part("report").classList.toggle("stale", isBusy);
}

function showProgress(stage, share) {
  const words = { loading: "Loading Python", starting: "Starting Python" }[stage];
  setStatus(`${words ?? `Reading ${log.name}`}…`, true);
  if (share === undefined) progress.removeAttribute("value");
  else progress.value = share;
}

/** Runs `prepare`, which may change `log` or `good`, and shows the answer for them. */
async function update(prepare = () => {}) {
  const myTurn = ++turn;
  const isCurrent = () => myTurn === turn;
  let answer;
  try {
    await prepare(isCurrent);
    if (!isCurrent()) return;
    showProgress("reading");
    const choices = Object.fromEntries(
      menus.filter((menu) => menu.value).map((menu) => [menu.name, menu.value]),
    );
    const onProgress = (stage, share) => isCurrent() && showProgress(stage, share);
    answer = await diagnose({ log, good, choices, sizes }, onProgress);
  } catch (error) {
    answer = { problem: error instanceof Problem ? error.message : `That failed (${error}).` };
  }
  if (!isCurrent()) return;
  showAnswer(answer);
  part("alone").hidden = !good;
  setStatus(answer.problem ? "" : `The shape of ${log.name} is ${answer.shape}.`);
}

/** Starts afresh with the log that `gather` returns. */
async function open(gather) {
  log = good = null;
  clearMenus();
  showAnswer({});
  setStatus("Opening…", true);
  part("outcome").scrollIntoView({ block: "nearest", behavior: "instant" });
  await update(async (isCurrent) => {
    const gathered = await gather();
    if (isCurrent()) log = gathered;
  });
  // Unless the reader has scrolled on meanwhile, the answer comes into view.
  const { top } = part("outcome").getBoundingClientRect();
  if (top > 0 && top < innerHeight) part("outcome").scrollIntoView({ block: "nearest" });
}

function onFiles(input, use) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // Or choosing the same file again, once it has grown, would do nothing.
    use(files);
  });
}

for (const button of reader.querySelectorAll("[data-opens]")) {
  button.onclick = () => document.getElementById(button.dataset.opens).click();
}
for (const button of reader.querySelectorAll("[data-sample]")) {
  button.onclick = () => open(() => fromSample(button.dataset.sample));
}
for (const name of ["file", "folder"]) onFiles(part(name), (files) => open(() => fromFiles(files)));
onFiles(part("good"), (files) => update(() => (good = fromFiles(files))));
for (const menu of menus) menu.onchange = () => update();

part("alone").onclick = () => {
  part("alone").previousElementSibling.focus();
  update(() => (good = null));
};
part("busy").querySelector("button").onclick = () => {
  turn++;
  stop();
  showAnswer({});
  setStatus("Stopped.");
  reader.querySelector("button").focus();
};

const textBox = part("form").querySelector("textarea");
part("paste").onclick = () => {
  part("form").hidden = !part("form").hidden;
  part("paste").setAttribute("aria-expanded", !part("form").hidden);
  textBox.focus();
};
part("form").onsubmit = (event) => {
  event.preventDefault();
  open(() => fromText(textBox.value));
};
document.addEventListener("paste", ({ target, clipboardData }) => {
  if (target.closest?.("input, textarea")) return;
  const [files, text] = [[...clipboardData.files], clipboardData.getData("text")];
  // A spreadsheet copies cells both as text and as a picture.
  if (text) open(() => fromText(text));
  else if (files.length) open(() => fromFiles(files));
});

// The whole page takes a drop. After a near miss, the browser would leave it to show the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    reader.classList.toggle("dragging", type === "dragover");
    if (type === "drop") open(() => fromDrop(event.dataTransfer));
  });
}

reader.hidden = false;
