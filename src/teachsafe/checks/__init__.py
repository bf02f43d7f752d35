"""The checks of each assignment, and the engine behind `check()`.

Read in this order:

    model.py          what an assignment is made of: Question, Case, Mistake, Result
    engine.py         finds an assignment, draws its cases, runs an answer and scores it
    tracebacks.py     finds the learner's line in an exception, and a leftover stub
    feedback.py       reads and validates an assignment's feedback.toml
    report.py         a result as text or, through templates/, as HTML
    notebook.py       `check()`, as a learner calls it
    devices.py        which devices the cases run on
    simulated_gpu.py  stands in for a GPU where there is none
    cuda_rules.py     what it refuses besides mixed devices, from PyTorch's source
    cpu_only.py       keeps an answer that names a GPU on the CPU
    assignments/      one folder per assignment; see docs/adding-an-assignment.md
"""
