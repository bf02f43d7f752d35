"""Fills in a Canvas gradebook or a Moodle worksheet, which may have been through a spreadsheet.

reading.py      `read_sheet` finds the table in the file, and which system wrote it
canvas.py       the students, the column and the maximum of a Canvas gradebook
moodle.py       the same of a Moodle worksheet
sheet.py        `Sheet`, and what those two share
matching.py     `match_records` finds each submission's lines, or refuses to guess
filling.py      `fill` enters the scores
"""
