"""Runs students' code in a confined process. docs/isolation.md says what that prevents.

In the grader:

    launcher.py     `Sandbox`, the entry point: starts a process for each job
    process.py      listens to one such process, and holds it to its limits
    scratch.py      makes and measures their folders, and stops the run if the disk is full

In the processes that it starts:

    server.py       imports the libraries once, and forks a worker for each job
    worker.py       locks itself in, runs the cells and observes the answers
    namespace.py    stands in for what a notebook expects of Colab
    colab_paths.py  points /tmp and /content into the scratch folder
    isolation.py    Landlock and seccomp
    gpu.py          the devices, files and variables that a GPU needs, and a known answer for it
"""
