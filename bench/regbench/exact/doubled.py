"""Sums and matrix products in twice float64's precision, from float64 operations alone.

A product is made exact by cutting both sides into slices of so few bits that BLAS has nothing
to round (Ozaki, Ogita, Oishi and Rump, 2012).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from regbench_core.arrays import Array

SLICE = 2.0**26  # the whole numbers of two slices multiply and add up within 2⁵³
FULL = 4  # slices, which reach the limit of doubled precision


@dataclass(frozen=True)
class Doubled:
    """The unrounded sum high + low."""

    high: Array
    low: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values, np.zeros_like(values))

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.high[rows], self.low[rows])

    def above(self, *others: "Doubled") -> Self:
        high = np.vstack([self.high, *(each.high for each in others)])
        return type(self)(high, np.vstack([self.low, *(each.low for each in others)]))

    def plus(self, *terms: Array) -> Self:
        high, low = self.high, self.low
        for term in terms:
            high, lost = _two_sum(high, term)
            low = low + lost
        return type(self)(*_two_sum(high, low))

    def times(self, power_of_two: Array) -> Self:
        return type(self)(self.high * power_of_two, self.low * power_of_two)

    def scaled(self, factor: Array) -> Self:
        """Times any number. Halves of 26 bits multiply with no rounding (Dekker)."""
        (a, b), (c, d), high = _halves(self.high), _halves(factor), self.high * factor
        return type(self)(high, (a * c - high + a * d + b * c + b * d) + self.low * factor)


def _halves(values: Array) -> tuple[Array, Array]:
    stretched = values * (2 * SLICE + 1)
    upper = stretched - (stretched - values)
    return upper, values - upper


def grid(bound: Array) -> Array:
    """The power of two of which `bound` is at most one slice's worth."""
    return np.ldexp(1 / SLICE, np.maximum(np.frexp(bound)[1], -900))


def cut(values: Array, unit: Array, out: Array) -> Array:
    """Slices of values / unit, in `out`: whole numbers, each SLICE times finer, and then the rest.

    Values of few bits need fewer slices than there is room for.
    """
    rest = np.multiply(values, 1 / unit, out=out[-1])
    for i, whole in enumerate(out[:-1]):
        if i:  # the sum has no room for bits below this slice's
            coarse = 1.5 * SLICE ** (2 - i)
            np.subtract(np.add(rest, coarse, out=whole), coarse, out=whole)
        else:
            np.rint(rest, out=whole)
        rest -= whole
        if not (rest[0].any() or rest.any()):
            return out[: i + 1]
    return out


@dataclass(frozen=True)
class SlicedOperand:
    """The right-hand side of a product, cut so finely that no sum down a column is rounded."""

    wholes: list[Array]
    rests: list[Array]  # what is left after no slice, after one, after two…

    @classmethod
    def of(cls, values: Doubled, depth: int, *, order: int = 1) -> Self:
        """`order` 2 holds more bits, and is exact against rows whose 2-norm is one slice."""
        wholes, rests, low = [], [values.high], values.low
        for _ in range(depth):
            unit = grid(np.linalg.norm(rests[-1], order, axis=0))
            wholes.append(np.rint(rests[-1] / unit) * unit)
            rest, low = _two_sum(rests[-1] - wholes[-1], low)
            rests.append(rest)
        return cls(wholes, rests)

    def sums(self) -> list[Array]:
        """Terms that add up to the sum of each column."""
        return [part.sum(0) for part in (*self.wholes, self.rests[-1])]

    def product(self, slices: Array) -> Iterator[Array]:
        """Terms that add up to `slices` (from `cut`) times this. Only the smallest are rounded."""
        rounded = []
        for i, matrix in enumerate(slices):
            depth = max(len(self.wholes) - i, 0)
            yield from (matrix @ whole for whole in self.wholes[:depth])
            rounded.append(matrix @ self.rests[depth])
        yield sum(rounded[1:], rounded[0])


def product(matrix: Array, values: Doubled) -> Doubled:
    """For a small matrix, whose rows are of like size."""
    unit = grid(np.abs(matrix).max(0))
    slices = cut(matrix, unit, np.empty((FULL + 1, *matrix.shape)))
    terms = SlicedOperand.of(values.times((unit * matrix.any(0))[:, None]), FULL).product(slices)
    return Doubled.of(next(terms)).plus(*terms)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and what rounding took from it (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
