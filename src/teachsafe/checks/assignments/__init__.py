"""One folder per assignment, all of the same shape.

    __init__.py    a map of the folder, QUESTIONS and, if it needs any, SLOW_IMPORTS
    QUESTION.py    one per question: its cases, observe and judge, and then the Question
    feedback.toml  the hints, and each mistake's message and section of the book

Any other module there holds what several questions share. The engine also accepts a single
module with QUESTIONS, whose questions and mistakes carry their own words.
"""
