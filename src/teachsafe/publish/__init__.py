"""The Sphinx extension that turns the book into a site with runnable notebooks.

extension.py runs the chapters, and lets each of four features add its hooks:

    theme        every page's style sheets and scripts, with `search` and search_words.toml
    downloads    writes the notebooks, and the buttons that lead to them
    front_pages  the site's identity, the welcome page and the triage
    log_reader   `diagnose` in the browser, with browser_python, in_browser and sample_logs

The notebooks:

    notebooks     turns a page into a notebook that runs on its own, with portable_links
    setup_cell    its first cell, which carries the parts of the package that it needs
    partial_copy  runs in that notebook, and says where to get the other parts
    dependencies  which of the package's files a page needs

And:

    old_anchors  the addresses of sections that have been renamed
    starters     the step of nbgrader's release that starts an answer cell as given code
    address      where the site and the repository are

This file travels to notebooks and to the browser, so it must import nothing.
"""
