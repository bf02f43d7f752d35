// Keeps the reader's answers. They are stored as text, from question to option, so that an answer
// whose question or option has since been edited is dropped, and never lands on another option.
(() => {
  const CASEBOOK = "book/11-casebook";
  const page = DOCUMENTATION_OPTIONS.pagename;
  const key = `answers:${page}`;
  const textOf = (element) => element.textContent.trim().replace(/\s+/g, " ");
  const questionOf = (quiz) => textOf(quiz.querySelector("legend"));
  const optionOf = (input) => textOf(input.labels[0]);
  const quizzes = [...document.querySelectorAll(".ts-quiz")];

  function restore() {
    const answers = tsStorage.read(key);
    for (const quiz of quizzes) {
      for (const input of quiz.querySelectorAll("input")) {
        const wasChecked = input.checked;
        input.checked = answers[questionOf(quiz)] === optionOf(input);
        if (input.checked && !wasChecked) quiz.dispatchEvent(new Event("teachsafe:restored"));
      }
    }
  }

  // A case stays solved when the reader goes on to read why the other options are wrong.
  function markSolved(solved) {
    const before = tsStorage.read("cases");
    const cases = quizzes.filter((quiz) => quiz === solved || before[questionOf(quiz)] === "solved");
    tsStorage.write("cases", Object.fromEntries(cases.map((quiz) => [questionOf(quiz), "solved"])));
  }

  for (const quiz of quizzes) {
    quiz.addEventListener("change", ({ target }) => {
      tsStorage.update(key, { [questionOf(quiz)]: optionOf(target) });
      if (page === CASEBOOK && target.closest(".ts-holds-back .right")) markSolved(quiz);
    });
    // Or the browser would restore answers too, by their position.
    for (const input of quiz.querySelectorAll("input")) input.autocomplete = "off";
  }
  // A full storage cannot hold the answer just given, which must stay on the page all the same.
  tsStorage.watch(() => tsStorage.isRefused() || restore());
})();
