"""The right encoding of a table, in NumPy's float64, and how to compare a result with it."""

import numpy as np
from numpy import ndarray

# Column name: values. A DataFrame's pickle would depend on the version of pandas.
Table = dict[str, list]

TOLERANCE = 1e-4  # Both relative and absolute. A result has only float32's digits.
# The text allows either standard deviation. These are their values of NumPy's `ddof`.
POPULATION, SAMPLE = 0, 1


def right_encoding(fit: Table, new: Table, ddof: int = POPULATION) -> ndarray:
    """The table `new`, scaled and one-hot encoded with what was learnt from `fit`."""
    columns = []
    for name, known in fit.items():
        values = np.array(new[name])
        if isinstance(known[0], str):
            columns += [values == category for category in sorted(set(known))]
        else:
            scale = np.std(known, ddof=ddof) if len(set(known)) > 1 else 1
            columns.append((values - np.mean(known)) / scale)
    return np.array(columns, float).T


def matches(result: ndarray, fit: Table, new: Table, any_order: bool = False) -> bool:
    """Whether `result` is a right encoding or, with `any_order`, one with its columns mixed up."""
    for ddof in (POPULATION, SAMPLE):
        expected = right_encoding(fit, new, ddof)
        if result.shape == expected.shape:
            pair = (np.sort(result), np.sort(expected)) if any_order else (result, expected)
            if np.allclose(*pair, rtol=TOLERANCE, atol=TOLERANCE):
                return True
    return False


def nearest_right_encoding(result: ndarray, fit: Table, new: Table) -> ndarray:
    """The right encoding in the answer's own convention, so that only the mistake differs."""
    sample = right_encoding(fit, new, SAMPLE)
    same_rows = result.ndim == 2 and len(result) == len(sample)
    uses_sample = same_rows and np.isclose(result[:, 0], sample[:, 0], atol=TOLERANCE).all()
    return sample if uses_sample else right_encoding(fit, new)


def show(encoded: ndarray) -> str:
    """Writes an encoded table for a report."""
    return np.array2string(encoded, separator=", ", formatter={"float_kind": "{:.4g}".format})
