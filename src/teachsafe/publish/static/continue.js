// Offers a returning reader the place to go on from, at the top of the welcome page.
(() => {
  const { chapters, isFinished, element } = tsProgress;
  const QUESTION = "Forget your answers, finished chapters, solved cases and clinic patients? This cannot be undone.";
  const countSolved = (key) => Object.values(tsStorage.read(key)).filter((each) => each === "solved").length;
  const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const article = document.querySelector("article.bd-article");

  // The place that was read last or, if that chapter is finished, the next one that is not.
  function wayOn(place, last) {
    const from = Math.max(last, 0);
    const chapter = [...chapters.slice(from), ...chapters.slice(0, from)].find((each) => !isFinished(each));
    if (!chapter) return element("strong", {}, "You have finished every chapter.");
    const link = element("a", { href: chapter.link.href }, element("strong", {}, `Continue: ${chapter.title}`));
    if (chapter === chapters[last] && typeof place.anchor === "string" && typeof place.heading === "string") {
      link.hash = place.anchor;
      link.append(" ", element("span", {}, place.heading));
    }
    return link;
  }

  function reset() {
    if (!confirm(QUESTION)) return;
    tsStorage.clear();
    // The button has gone, so the keyboard's focus needs a new home.
    const done = element("p", { className: "ts-was-reset", tabIndex: -1 }, "Your progress has been reset.");
    article.prepend(done);
    done.focus();
  }

  tsStorage.watch(() => {
    article.querySelector(".ts-continue")?.remove();
    const place = tsStorage.read("place");
    const last = chapters.findIndex(({ name }) => name === place.chapter);
    const finished = chapters.filter(isFinished).length;
    const [cases, patients] = ["cases", "clinic"].map(countSolved);
    if (last < 0 && finished + cases + patients === 0) return;
    const counts =
      `You have finished ${finished} of ${chapters.length} chapters, and solved ` +
      `${counted(cases, "case")} and ${counted(patients, "clinic patient")}.`;
    const button = element("button", { type: "button", onclick: reset }, "Reset progress");
    const panel = { className: "ts-continue", ariaLabel: "Your progress" };
    article.querySelector(".ts-was-reset")?.remove();
    article.prepend(element("nav", panel, wayOn(place, last), element("p", {}, counts), button));
  });
})();
