"""From what a class hands in to grades and feedback. Start with pipeline.py.

Each stage is a folder, and imports only those above it:

    notebooks/    reads a notebook, and plans which of its statements to run
    intake/       sorts a download by student, and chooses the notebook that counts
    sandbox/      runs students' code in a confined process
    marking/      collects what the answers did there, and judges it outside
    records/      keeps the results, and nbgrader's gradebook with the grades entered by hand
    reports/      writes grades.csv, the feedback pages and the class report
    sheets/       fills in a Canvas or Moodle sheet

gradescope/ runs the same pipeline on one submission, and totals.py adds up several output
folders. Every stage may add remarks.py's Remark.
"""
