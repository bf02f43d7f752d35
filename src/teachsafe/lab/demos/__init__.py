"""The demos of the book: one module for each page, named after that page's file.

A chapter's module reads downward: `run` trains, `draw` turns one setting of the controls into a
plot and a caption, and `explorer` shows the controls. A demo imports the kit, never another demo.
"""
