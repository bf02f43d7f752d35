"""Reads the values in a checkpoint without PyTorch, a piece at a time, and runs none of it."""


class Unreadable(Exception):
    """Why a file, or a part of one, could not be checked, and what to do about it."""


CUT_SHORT = "it is cut short or damaged; copy it again or use an earlier one"
