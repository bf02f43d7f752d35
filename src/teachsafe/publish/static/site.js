// Whatever may scroll sideways must be reachable from the keyboard.
for (const box of document.querySelectorAll(".bd-article :is(pre, .pst-scrollable-table-container)")) {
  new ResizeObserver(() => {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
  }).observe(box);
}

// The theme's icons are letters of a font, which a screen reader must not try to pronounce.
for (const icon of document.querySelectorAll(".fa-solid, .fas")) icon.ariaHidden = "true";

// On a phone the contents are a drawer, which the theme leaves open over the chosen section.
for (const drawer of document.querySelectorAll("dialog[id$='sidebar-modal']")) {
  drawer.addEventListener("click", ({ target }) => {
    const link = target.closest("a[href^='#']");
    if (!link) return;
    const section = document.getElementById(link.hash.slice(1)) ?? document.querySelector("article");
    // When it closes, the theme moves the focus back to its button. Reading goes on in the section.
    const arrive = () => {
      section.tabIndex = -1;
      section.focus({ preventScroll: true });
      section.scrollIntoView({ behavior: "instant" });
    };
    drawer.addEventListener("close", arrive, { once: true });
    drawer.close();
  });
}

// A search travels in the address, and servers refuse long ones. Quoted paths and key names make
// most of a long paste, and the message ends it.
document.addEventListener("submit", ({ target }) => {
  const MAX_QUERY = 2000;
  const box = target.querySelector('input[name="q"]');
  if (box?.value.length > MAX_QUERY) {
    box.value = box.value.replace(/"[^"\s]*",?\s*/g, "").slice(-MAX_QUERY);
  }
});

// Marks the words that a search result names in its address. Sphinx would, but it takes every page
// for the search page, since the theme loads its search on all of them.
if (new URLSearchParams(location.search).has("highlight")) {
  addEventListener("DOMContentLoaded", SphinxHighlight.highlightSearchWords);
}
