"""Runs axe on a page in the browser."""

from axe_playwright_python.sync_playwright import Axe

# A chapter has thousands of code tokens in a dozen styles. One of each shows that style's contrast.
HIDE_REPEATED_TOKENS = """tokens => {
    const seen = new Set();
    for (const token of tokens.filter(each => each.textContent.trim().length > 1)) {
        const style = `${token.closest(".highlight").parentElement.className} ${token.className}`;
        if (seen.has(style)) token.style.visibility = "hidden";
        seen.add(style);
    }
}"""


def serious_findings(page):
    page.locator(".highlight span").evaluate_all(HIDE_REPEATED_TOKENS)
    # Preloading makes axe itself ask for imported style sheets under a wrong path.
    options = {"resultTypes": ["violations"], "preload": False}
    found = Axe().run(page, "article.bd-article", options).response["violations"]
    return [
        (finding["id"], finding["nodes"][0]["html"][:200], finding["nodes"][0]["failureSummary"])
        for finding in found
        if finding["impact"] in ("serious", "critical")
    ]
