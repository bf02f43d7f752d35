// A pasted error is mostly its own names and traceback, which would mislead the ranking. Each
// heading of the errors page is the fixed part of a message (several wordings are joined by
// ", or "), so look for those headings inside the query.
const tsErrors = (() => {
  const page = tsRanking.pages.find(({ name }) => name === "book/errors");
  // Headings spell out 0 and 1. We keep "no" and "not", which say a lot in an error.
  const IGNORED = /^(an|and|as|at|be|but|by|for|in|is|it|of|on|or|the|to|zero|one)$/;
  const MAX_GAP = 4; // Words that a message may have between two words of its heading.
  const MIN_SHARE = 0.7;
  const MIN_PAIRS = 3; // Of a longer heading. "loss NaN" is a symptom, and no part of a message.

  const words = (text) =>
    (text.toLowerCase().match(/[a-z]{2,}/g) ?? []).filter((word) => !IGNORED.test(word)).map(tsTerms.stem);

  // How many neighbouring pairs of the wording the query has, or 0 if that is too few.
  function score(wording, query) {
    const near = (first, second) =>
      query.some((word, at) => word === first && query.slice(at + 1, at + 2 + MAX_GAP).includes(second));
    const found = wording.slice(1).filter((word, at) => near(wording[at], word)).length;
    const possible = Math.min(wording.length - 1, Math.max(query.length - 1, MIN_PAIRS));
    return found > 0 && found >= MIN_SHARE * possible ? found + found / wording.length : 0;
  }

  // The entries whose message is in the text, the best first, in the form of tsRanking's results.
  function entriesIn(text) {
    const query = words(text);
    const best = ({ heading }) => Math.max(...heading.split(", or ").map((each) => score(words(each), query)));
    return page.sections
      .filter(({ level }) => level === 3)
      .map((section) => ({ page, sections: [section], score: best(section) }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score);
  }

  return { entriesIn };
})();
