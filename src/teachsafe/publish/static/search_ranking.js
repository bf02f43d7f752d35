// Ranks pages and their sections with BM25: a term counts for more the rarer it is in the book,
// and for less with each repeat. A page need not hold every word of the query.
const tsRanking = (() => {
  const { wordsOf, stem, termsOf, pairsOf, namesOf } = tsTerms;
  const SATURATION = 1.2; // BM25's k1.
  const LENGTH_PENALTY = 0.6; // BM25's b.
  const HEADING_WEIGHT = 0.6; // A heading is scored apart, or repeats in a text would outweigh it.
  const CODE_WEIGHT = 0.4;
  const PAIR_WEIGHT = 0.5;
  const TOPIC_WEIGHT = 1.5; // What a page is about, against the score of its best section.
  const MIN_SHARE_OF_BEST = 0.3;
  const MIN_LENGTH_TO_CORRECT = 5;

  function count(fields) {
    const counts = new Map();
    let length = 0;
    for (const [text, weight] of fields) {
      const terms = termsOf(text);
      length += terms.length * weight;
      for (const term of [...terms, ...pairsOf(terms), ...namesOf(text)]) {
        counts.set(term, (counts.get(term) ?? 0) + weight);
      }
    }
    return { counts, length };
  }

  const pages = SEARCH_INDEX.pages.map((page) => ({
    ...page,
    title: page.sections[0].heading,
    topic: count([page.sections[0].heading.replace(/^\d+\. /, ""), ...page.asked].map((text) => [text, 1])),
    sections: page.sections.map((each) => ({
      ...each,
      inHeading: count([[each.heading, 1]]),
      ...count([[each.heading, 1], [each.text, 1], [each.unquoted, CODE_WEIGHT]]),
    })),
  }));
  const sections = pages.flatMap((page) => page.sections);
  const usualLength = sections.reduce((sum, { length }) => sum + length, 0) / sections.length;
  const sectionsWith = new Map();
  for (const { counts } of [...sections, ...pages.map((page) => page.topic)]) {
    for (const term of counts.keys()) sectionsWith.set(term, (sectionsWith.get(term) ?? 0) + 1);
  }
  const rarity = (term) => Math.log(1 + sections.length / (sectionsWith.get(term) ?? Infinity));

  // The words that are one slip of the finger away.
  function* slipsOf(word) {
    for (let at = 0; at <= word.length; at++) {
      const [start, rest] = [word.slice(0, at), word.slice(at)];
      yield start + rest.slice(1);
      yield start + rest.charAt(1) + rest.charAt(0) + rest.slice(2);
      for (const letter of "abcdefghijklmnopqrstuvwxyz") yield* [start + letter + rest, start + letter + rest.slice(1)];
    }
  }

  // A word that the book lacks may be several, as in "CudaOutOfMemory", or be mistyped.
  const written = new Set(sections.flatMap(({ heading, text }) => wordsOf(`${heading} ${text}`)));
  const synonyms = new Set(SEARCH_INDEX.synonyms.flat().flatMap(wordsOf).map(stem));
  function repair(word) {
    const isKnown = synonyms.has(stem(word.toLowerCase())) || termsOf(word).every((term) => sectionsWith.has(term));
    if (isKnown || word.length < MIN_LENGTH_TO_CORRECT) return word;
    if (/[a-z][A-Z]/.test(word)) return word.replace(/([a-z])([A-Z])/g, "$1 $2");
    const uses = (each) => sectionsWith.get(termsOf(each)[0]) ?? 0;
    const candidates = [...slipsOf(word.toLowerCase())].filter((each) => written.has(each) && each[0] === word[0].toLowerCase());
    return candidates.sort((a, b) => uses(b) - uses(a))[0] ?? word;
  }

  function score({ counts }, wanted, relativeLength) {
    const damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relativeLength);
    let sum = 0;
    for (const [term, weight] of wanted) {
      const times = counts.get(term) ?? 0;
      sum += (weight * times) / (times + damping);
    }
    return sum;
  }

  // Returns the query's terms with their weights, and the pages that fit, each with its sections
  // that fit. The best come first.
  function rank(query) {
    const terms = termsOf(query.replace(/[A-Za-z]+/g, repair));
    // The 900 of "at step 900" is the reader's own, and "not" means something only beside a word.
    const telling = terms.filter((term) => !/^(not|\d+)$/.test(term));
    const wanted = new Map([
      ...[...telling, ...namesOf(query)].map((term) => [term, rarity(term)]),
      ...pairsOf(terms).map((pair) => [pair, PAIR_WEIGHT * rarity(pair)]),
    ]);
    const bestFirst = (all) => {
      const best = Math.max(...all.map((each) => each.score));
      return all.filter((each) => each.score > MIN_SHARE_OF_BEST * best).sort((a, b) => b.score - a.score);
    };
    const scoreOf = (section) =>
      score(section, wanted, section.length / usualLength) + HEADING_WEIGHT * score(section.inHeading, wanted, 1);
    const found = pages.map((page) => {
      const fitting = bestFirst(page.sections.map((each) => ({ ...each, score: scoreOf(each) })));
      const [topic, section] = [TOPIC_WEIGHT * score(page.topic, wanted, 1), fitting[0]?.score ?? 0];
      // If the whole page is about the query, the reader should start at its top.
      const lead = topic > section ? page.sections[0] : fitting[0];
      const others = fitting.filter(({ anchor }) => anchor !== lead.anchor);
      return { page, sections: [lead, ...others], score: page.weight * (topic + section) };
    });
    return { wanted, found: bestFirst(found) };
  }

  return { pages, rank };
})();
