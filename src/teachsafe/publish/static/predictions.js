// Folds what follows a prediction or a puzzle, to the end of its section, until the reader
// answers or asks. Without this script, and in print, nothing is folded.
for (const question of document.querySelectorAll(".ts-quiz.ts-holds-back")) {
  const cell = question.closest(".cell");
  const result = [];
  let next = cell.nextElementSibling;
  for (; next && next.tagName !== "SECTION"; next = next.nextElementSibling) result.push(next);
  if (result.length === 0) continue;

  // A <details> also opens by itself when the browser's search finds something in it.
  const fold = document.createElement("details");
  fold.className = "ts-result";
  const summary = document.createElement("summary");
  summary.textContent = "Answer to read on, or show the result now";
  fold.append(summary, ...result);
  cell.after(fold);

  const openIfAnswered = () => (fold.open ||= question.querySelector(":checked") !== null);
  question.addEventListener("change", openIfAnswered);
  question.addEventListener("teachsafe:restored", openIfAnswered);
  fold.addEventListener("toggle", () => {
    summary.textContent = fold.open ? "The result" : "Answer to read on, or show the result now";
  });

  let wasOpen = false;
  window.addEventListener("beforeprint", () => ([wasOpen, fold.open] = [fold.open, true]));
  window.addEventListener("afterprint", () => (fold.open = wasOpen));
  // Whoever comes from the site's search is looking for words, which may be in here. The other
  // sections keep their secrets.
  const isSearched = new URLSearchParams(location.search).has("highlight");
  if (isSearched && ["", `#${cell.closest("section").id}`].includes(location.hash)) fold.open = true;
}
