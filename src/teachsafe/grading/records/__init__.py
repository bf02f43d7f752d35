"""Keeps results in the output folder, from one run to the next. docs/grading.md has the formats.

record.py           one student's automatic result
store.py            `Store`: the folder, with its settings and its records
migrations.py       reads the records of earlier formats
fingerprints.py     tells whether a stored result still holds
gradebook.py        nbgrader's gradebook, which alone holds what was entered by hand
course_folder.py    the notebooks that formgrader shows
"""
