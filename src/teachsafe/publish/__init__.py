"""The Sphinx extension that turns the book into a site with runnable notebooks.

extension     the entry point: hooks into the build
downloads     writes the notebooks, and the buttons that lead to them
notebooks     turns a page into a notebook that runs on its own, with portable_links
setup_cell    that notebook's first cell, which carries the parts of the package that it needs
partial_copy  runs in that notebook, and says where to get the other parts
dependencies  which of the package's files a page needs
old_anchors   the addresses of sections that have been renamed
address       where the site and the repository are
static/       the site's style sheets and scripts
"""
