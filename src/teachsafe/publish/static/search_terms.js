// Turns text into the terms that the search compares. The book and the query go the same way.
const tsTerms = (() => {
  const stemmer = new Stemmer(); // Sphinx's.
  const stems = new Map();
  const stem = (word) => stems.get(word) ?? stems.set(word, stemmer.stemWord(word)).get(word);
  const ignored = new Set(SEARCH_INDEX.ignored);

  function wordsOf(text) {
    const spelledOut = text.toLowerCase().replace(/\b\w+n['’]t\b/g, "not");
    return spelledOut.match(/\d+\.\d+|[\p{Letter}\d]+/gu) ?? [];
  }

  // From the first stem of a phrase to the phrases that start with it, the longest first.
  const synonyms = new Map();
  for (const phrases of SEARCH_INDEX.synonyms) {
    const term = wordsOf(phrases[0]).map(stem).join("_");
    for (const parts of phrases.map((phrase) => wordsOf(phrase).map(stem))) {
      const known = [...(synonyms.get(parts[0]) ?? []), { parts, term }];
      synonyms.set(parts[0], known.sort((a, b) => b.parts.length - a.parts.length));
    }
  }

  // Each term, with the words that it stands for in this text.
  function read(text) {
    const words = wordsOf(text);
    const found = [];
    for (let at = 0; at < words.length; ) {
      const synonym = synonyms
        .get(stem(words[at]))
        ?.find(({ parts }) => parts.every((part, next) => part === stem(words[at + next] ?? "")));
      const end = at + (synonym?.parts.length ?? 1);
      if (synonym || !ignored.has(words[at])) {
        found.push({ term: synonym?.term ?? stem(words[at]), written: words.slice(at, end).join(" ") });
      }
      at = end;
    }
    return found;
  }

  const termsOf = (text) => read(text).map(({ term }) => term);
  // Neighbours count too: "not fall" says more than "not" and "fall".
  const pairsOf = (terms) => terms.slice(1).map((term, at) => `${terms[at]} ${term}`);
  // So does a name such as masked_mean, as a whole.
  const namesOf = (text) => text.toLowerCase().match(/[a-z\d]+(_[a-z\d]+)+/g)?.map((name) => `\`${name}\``) ?? [];
  return { wordsOf, stem, read, termsOf, pairsOf, namesOf };
})();
