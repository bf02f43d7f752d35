// Measures a page's plots and controls as they are rendered. tests/legibility.py runs this.
() => {
  // A line's box has room above and below its letters. Only this share of it holds ink.
  const INK = 0.6;
  const found = { texts: [], overlaps: [], targets: [] };

  function corners(text) {
    const { x, y, width, height } = text.getBBox();
    const [top, bottom] = [1 - INK, 1 + INK].map((share) => y + (height * share) / 2);
    const points = [[x, top], [x + width, top], [x + width, bottom], [x, bottom]];
    const toScreen = text.getScreenCTM();
    return points.map((point) => new DOMPoint(...point).matrixTransform(toScreen));
  }

  // Labels may be rotated. Two rectangles are apart if one lies wholly beyond a side of the other.
  const liesBeyond = (box, other) =>
    box.some((from, at) => {
      const to = box[(at + 1) % 4];
      return other.every((p) => (to.x - from.x) * (p.y - from.y) <= (to.y - from.y) * (p.x - from.x));
    });

  function measurePlot(svg) {
    const plot = (svg.getAttribute("aria-label") ?? "").slice(0, 60);
    const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent.trim());
    const boxes = texts.map(corners);
    texts.forEach((text, at) => {
      const { a, b } = text.getScreenCTM();
      const sizes = [text, ...text.children].map((part) => parseFloat(getComputedStyle(part).fontSize));
      found.texts.push({ plot, text: text.textContent, px: Math.min(...sizes) * Math.hypot(a, b) });
      for (let earlier = 0; earlier < at; earlier++) {
        if (liesBeyond(boxes[at], boxes[earlier]) || liesBeyond(boxes[earlier], boxes[at])) continue;
        found.overlaps.push({ plot, texts: [texts[earlier].textContent, text.textContent] });
      }
    });
  }

  function measure(root) {
    const shown = (selector) => [...root.querySelectorAll(selector)].filter((each) => each.getClientRects().length);
    shown("svg:has(text)").forEach(measurePlot);
    for (const control of shown("input, select, button, summary")) {
      // A label around a control is part of its target.
      const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
      const name = control.outerHTML.slice(0, 60);
      found.targets.push({ name, slider: control.type === "range", px: Math.min(width, height) });
    }
  }

  const article = document.querySelector("article.bd-article");
  // Each frame of an explorer, and each patient of the clinic, waits in a template.
  const frames = [...article.querySelectorAll("template")].map((template) => {
    const frame = document.createElement("div");
    frame.append(template.content.cloneNode(true));
    for (const each of frame.querySelectorAll("[hidden]")) each.hidden = false;
    template.after(frame);
    return frame;
  });
  measure(article);
  for (const frame of frames) frame.remove();
  return found;
}
