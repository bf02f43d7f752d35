"""From folders and LMS downloads to one planned notebook per student.

files.py        lists the files of a folder or a zip
lms_names.py    who handed a file in, and when, from its name
collect.py      `collect` sorts the files by student
choose.py       `choose` picks the notebook that counts among one student's files
"""
