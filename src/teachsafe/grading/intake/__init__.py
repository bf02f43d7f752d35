"""From folders and LMS downloads to one planned notebook per student.

files.py        lists the files of a folder or a zip
lms_names.py    who handed a file in, and when, from its name
sources.py      which system wrote a set of names, and whether that is in doubt
collect.py      `collect` sorts the files by student
choose.py       `choose` picks the notebook that counts among one student's files
return_names.py what an LMS wants a student's feedback to be called
"""
