"""Turns a planned notebook into points and remarks.

exam.py         `Exam`: the questions, with their cases drawn once for the whole class
card.py         `Card`: whose turn it is on the GPU
observing.py    `observe_notebook` runs a plan in the sandbox, and collects what comes back
judging.py      `judge_notebook` scores that, outside the student's process
"""
