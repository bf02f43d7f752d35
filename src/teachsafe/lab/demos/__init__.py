"""The demos of the book: one module for each page, named after that page's file.

A chapter's module reads downward: `run` trains, `draw` turns one setting of the controls into a
plot and a caption, and `explorer` shows the controls. A demo imports the kit, and never the demo
of another page.

Three chapters have more modules: `look_inside_plots` for chapter 12, `out_of_memory_meter` for
chapter 17, and `two_ranks` and `rank_experiments` for chapter 18. The welcome page has `welcome`,
which borrows chapter 1's runs, and `welcome_runs`.
"""
