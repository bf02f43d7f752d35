"""What the chapters use to load data, draw and ask. The bugs under study stay on the page.

The kit, for any chapter:

    data            real data sets
    models          a seeded small network, and one update of it
    architectures   a deep network, a CNN and a transformer, to try a rule on
    language        sentences that spell numbers, and a transformer that learns them
    plots           loss curves and other figures, which `svg` puts on the page
    sketch          a plain plot in few bytes, for a page that holds hundreds
    outlines        loss curves that stretch to fit a box, for the welcome page
    position_grids  attention maps
    diagrams        boxes and arrows
    log_plot        the figure that goes with a diagnosis
    explorer        a plot under sliders and menus
    quiz            questions
    host            displays HTML, in a notebook or on the site

Built with the kit:

    clinic/     runs with a hidden fault, for the game and the assignment
    demos/      the demo of each page of the book
    mysteries/  the data and the measurements of the assignment "Mystery runs"
"""
