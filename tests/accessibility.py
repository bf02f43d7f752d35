"""Runs axe on a page in the browser."""

from axe_playwright_python.sync_playwright import Axe

# Axe would spend most of its time on what teaches it nothing. Of a chapter's thousands of code
# tokens, one of each style shows that style's contrast. A picture is known by its label alone.
PRUNE = """() => {
    const seen = new Set();
    for (const token of document.querySelectorAll(".highlight span")) {
        const style = `${token.closest(".highlight")?.parentElement.className} ${token.className}`;
        if (seen.has(style) || token.textContent.trim().length < 2) {
            token.replaceWith(token.textContent);
        } else seen.add(style);
    }
    document.querySelectorAll(".highlight").forEach(each => each.normalize());
    document.querySelectorAll("article svg[role=img]").forEach(each => each.replaceChildren());
}"""


def serious_findings(page, prune=False):
    """`prune` makes a long page three times as quick, but spoils it for any later check."""
    if prune:
        page.evaluate(PRUNE)
    # Preloading makes axe itself ask for imported style sheets under a wrong path.
    options = {"resultTypes": ["violations"], "preload": False}
    found = Axe().run(page, "article.bd-article", options).response["violations"]
    return [
        (finding["id"], finding["nodes"][0]["html"][:200], finding["nodes"][0]["failureSummary"])
        for finding in found
        if finding["impact"] in ("serious", "critical")
    ]
