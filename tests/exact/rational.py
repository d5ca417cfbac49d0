"""Least squares in exact rational arithmetic: the reference that shares nothing with `solve`."""

from fractions import Fraction

import numpy as np


def rational_solve(X, y, fit_intercept=True, counts=None, ridge=0):
    """[intercept, coef] as Fractions, with row i taken counts[i] times; None if not unique.

    `ridge` times the sum of the squared coefficients is added to the sum of squares.
    """
    counts = [1] * len(X) if counts is None else [_exactly(count) for count in counts]
    columns = [np.ones(len(X))] * fit_intercept + list(np.transpose(X)) + [y]
    columns = [[Fraction(float(value)) for value in column] for column in columns]
    system = [
        [sum(c * u * v for c, u, v in zip(counts, a, b, strict=True)) for b in columns]
        for a in columns[:-1]
    ]
    for i in range(fit_intercept, len(system)):
        system[i][i] += ridge
    for i in range(len(system)):
        if not system[i][i]:  # in a positive semi-definite matrix, no other pivot would do
            return None
        pivot = [value / system[i][i] for value in system[i]]
        system = [[u - row[i] * v for u, v in zip(row, pivot, strict=True)] for row in system]
        system[i] = pivot
    return [Fraction(0)] * (not fit_intercept) + [row[-1] for row in system]


def worst_error(solution, right):
    """The largest relative error. A coefficient that should be 0 has to be exactly 0."""
    found = map(Fraction, [solution.intercept, *solution.coef])
    return max(
        float(abs(a - b) / abs(b)) if b else float(a != 0)
        for a, b in zip(found, right, strict=True)
    )


def _exactly(value):
    return value if isinstance(value, Fraction) else Fraction(float(value))
