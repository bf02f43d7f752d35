// Answers the search page's query in place of Sphinx: the entries for a pasted error come first,
// then one result for each page that fits.
const tsSearch = (() => {
  const { element } = tsProgress;
  const MAX_RESULTS = 10;
  const MAX_OTHER_SECTIONS = 2;
  const EXCERPT_LENGTH = 240; // Characters.
  const MAX_MARKED = 3; // The rarest words only. "loss" would be marked all over every page.
  const KINDS = { exercises: "Exercise", docs: "Manual" };

  function find(query) {
    const entries = tsErrors.entriesIn(query);
    const { wanted, found } = tsRanking.rank(query);
    const others = found.filter(({ page }) => page !== entries[0]?.page).map((each) => ({ ...each, wanted }));
    return [...entries, ...others].slice(0, MAX_RESULTS);
  }

  // The query's words as this text writes them, the rarest first.
  function wordsToMark(text, wanted) {
    const found = tsTerms.read(text).filter(({ term, written }) => wanted.has(term) && written.length > 2);
    found.sort((a, b) => wanted.get(b.term) - wanted.get(a.term));
    return [...new Set(found.map(({ written }) => written))].slice(0, MAX_MARKED);
  }

  // Starts at the sentence that holds most of the query.
  function excerpt(text, wanted) {
    const sentences = text.split(/(?<=[.?!]) (?=[A-Z])/);
    const worth = sentences.map((each) =>
      [...new Set(tsTerms.termsOf(each))].reduce((sum, term) => sum + (wanted.get(term) ?? 0), 0));
    let shown = sentences.slice(worth.indexOf(Math.max(...worth))).join(" ");
    if (shown.length > EXCERPT_LENGTH) shown = `${shown.slice(0, EXCERPT_LENGTH).replace(/\s+\S*$/, "")} …`;
    const marked = wordsToMark(shown, wanted).map((word) => word.replace(".", "\\."));
    const parts = marked.length ? shown.split(new RegExp(`\\b(${marked.join("|")})\\b`, "i")) : [shown];
    const mark = (part) => element("span", { className: "highlighted" }, part);
    return element("p", {}, ...parts.map((part, at) => (at % 2 ? mark(part) : part)));
  }

  function linkTo(page, section, wanted, text) {
    if (section.level === 1) return element("a", { href: `${page.name}.html` }, text);
    // Sphinx marks these words on the page, even inside other words, so short ones are left out.
    const words = wordsToMark(section.text, wanted).filter((word) => !word.includes(" ") && word.length > 3);
    const query = words.length ? `?${new URLSearchParams({ highlight: words.join(" ") })}` : "";
    return element("a", { href: `${page.name}.html${query}#${section.anchor}` }, text);
  }

  function result({ page, sections: [lead, ...others], wanted = new Map() }) {
    const title = lead.level === 1 ? page.title : `${page.title} › ${lead.heading}`;
    const item = element("li", {}, linkTo(page, lead, wanted, title));
    const kind = KINDS[page.name.split("/")[0]];
    if (kind) item.append(" ", element("small", {}, kind));
    item.append(excerpt(lead.text, wanted));
    const links = others.filter(({ level }) => level > 1).slice(0, MAX_OTHER_SECTIONS)
      .map((section) => linkTo(page, section, wanted, section.heading));
    if (links.length) item.append(element("p", { className: "ts-sections" }, "See also: ", ...links));
    return item;
  }

  // Sphinx calls this when the page has loaded.
  Search.performSearch = (query) => {
    const results = find(query);
    const chart = element("a", { href: "book/triage.html" }, "triage chart");
    const opening = results.length ? "The best match comes first. If none fits, the " : "No page has these words. The ";
    document.getElementById("search-results").replaceChildren(
      element("h2", {}, results.length ? "Results" : "Nothing found"),
      element("p", { className: "search-summary" }, opening, chart, " leads from what you see to the experiment to run."),
      element("ol", { className: "ts-results" }, ...results.map(result)),
    );
  };

  return { find };
})();
