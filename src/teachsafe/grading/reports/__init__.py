"""Everything that is made from the records and the gradebook for people to read.

rows.py         `make_row`: a student's standing, with the grades entered by hand on top
grades_csv.py   grades.csv
pages.py        the feedback pages and the class report, from templates/
"""
