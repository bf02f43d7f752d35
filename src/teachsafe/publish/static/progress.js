// Marks finished chapters in the sidebar, and notes where the reader is. A chapter is finished
// once all its questions are answered, unless the reader says otherwise in the box at its end.
const tsProgress = (() => {
  const SCROLL_PAUSE = 300; // Milliseconds without scrolling before the place is noted.
  const READING_LINE = 0.4; // Of the window's height. The last section to start above it is being read.
  const chapterIn = (path) => path.match(/(book\/\d\d-[\w-]+)(\.html)?$/)?.[1];
  const chapters = [...document.querySelectorAll(".bd-docs-nav .toctree-l1 > a")]
    .map((link) => ({ name: chapterIn(link.pathname), title: link.textContent.trim(), link }))
    .filter(({ name }) => name);
  const isFinished = ({ name }) => tsStorage.read("chapters")[name] === true;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function markInSidebar(chapter) {
    const tick = element("span", { className: "ts-tick", role: "img", ariaLabel: "finished" }, "✓");
    tsStorage.watch(() => (isFinished(chapter) ? chapter.link.append(tick) : tick.remove()));
  }

  function addFinishBox(chapter) {
    const questions = document.querySelectorAll(".ts-quiz").length;
    const answered = () => document.querySelectorAll(".ts-quiz:has(:checked)").length;
    const box = element("input", { type: "checkbox", autocomplete: "off" });
    const note = element("p");
    const label = element("label", {}, box, "I have finished this chapter");
    document.querySelector("article.bd-article").append(element("div", { className: "ts-finish" }, label, note));

    const mark = (finished) => tsStorage.update("chapters", { [chapter.name]: finished });
    const isUndecided = () => typeof tsStorage.read("chapters")[chapter.name] !== "boolean";
    box.addEventListener("change", () => mark(box.checked));
    document.addEventListener("change", ({ target }) => {
      if (target.closest(".ts-quiz") && answered() === questions && isUndecided()) mark(true);
    });
    tsStorage.watch(() => {
      box.checked = isFinished(chapter);
      note.textContent = [
        questions && `You have answered ${answered()} of ${questions} questions.`,
        questions && isUndecided() && "Answering them all ticks this box.",
        tsStorage.isRefused() ? "This browser does not let the site keep your progress." : "Your progress is kept in this browser only.",
      ].filter(Boolean).join(" ");
    });
  }

  function followReader({ name }) {
    const notePlace = () => {
      const section = [...document.querySelectorAll(".bd-article section:has(> h2)")]
        .findLast((each) => each.getBoundingClientRect().top < READING_LINE * innerHeight);
      const heading = section?.querySelector("h2").textContent.replace(/#$/, "");
      tsStorage.write("place", { chapter: name, anchor: section?.id, heading });
    };
    let pause;
    addEventListener("scroll", () => {
      clearTimeout(pause);
      pause = setTimeout(notePlace, SCROLL_PAUSE);
    });
    if (tsStorage.read("place").chapter !== name) notePlace();
  }

  chapters.forEach(markInSidebar);
  const current = chapters.find(({ name }) => name === DOCUMENTATION_OPTIONS.pagename);
  if (current) {
    addFinishBox(current);
    followReader(current);
  }
  return { chapters, isFinished, element };
})();
