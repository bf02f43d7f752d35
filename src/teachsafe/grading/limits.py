"""The limits that `grade` sets on students' work. See docs/grading.md and docs/isolation.md."""

MB = 2**20
GB = 2**30

# What is handed in.
NOTEBOOK_BYTES = 50 * MB
CODE_CHARACTERS = 500_000  # In one notebook, without the set-up cell.
CELLS = 2_000
MAGIC_LINES = 100  # In one cell. IPython reads the whole cell again for each.
ZIP_ENTRIES = 20_000
ZIP_UNPACKED_BYTES = 4 * GB
FILES_TRIED = 20  # Of one student's files, as their notebook.
SHEET_BYTES = 20 * MB

# A student's process.
MEMORY_BYTES = 2 * GB  # On top of what the libraries take.
THREADS = 200
OPEN_FILES = 64
FILE_BYTES = 64 * MB
SCRATCH_BYTES = 256 * MB
SCRATCH_FILES = 5_000
RESULT_BYTES = 16 * MB

# Each process on a GPU takes hundreds of MB of the card before it has made a tensor.
NOTEBOOKS_PER_GPU = 2

# After this many hung or crashed cells only the code that the answers use is run.
STOPS_BEFORE_SKIPPING = 2
STOPS_BEFORE_GIVING_UP = 8

# How much of a student's own text is quoted.
ERROR_CHARACTERS = 200
MISTAKE_CHARACTERS = 2_000
MARKDOWN_CHARACTERS = 100_000
