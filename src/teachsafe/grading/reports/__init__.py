"""Everything that is made from the records and the gradebook for people to read.

rows.py          `make_row`: a student's standing, with the grades entered by hand on top
grades_csv.py    grades.csv
feedback.py      each student's page, and feedback.zip
class_report.py  report.html, with what patterns.py finds in common among the students
"""
