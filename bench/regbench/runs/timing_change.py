"""Whether a timing changed between two sides, each of one or more runs.

On the log scale, a run's median is the truth plus noise from its process. Samples from one
process cannot show that noise, so with one run a side it is assumed, and with more it is
measured, pooled over the cells.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist, fmean, median, variance
from typing import Literal

from regbench.runs.records import Cell
from regbench.runs.speed import PROCESS_NOISE, sampling_variance

Measure = Literal["warm", "first"]
FALSE_ALARMS = 0.05  # the chance that any of a comparison's intervals misses, however many
_ASSUMED_NOISE = {"warm": PROCESS_NOISE, "first": 2 * PROCESS_NOISE}  # a first fit is one sample
_ASSUMED_WEIGHT = 4  # in degrees of freedom, against measured noise


class Change(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Pair:
    """One timing of one cell, from each run of each side."""

    measure: Measure
    old: Sequence[Cell]
    new: Sequence[Cell]

    def samples(self, cell: Cell) -> Sequence[float]:
        if self.measure == "warm":
            return cell.fit_s
        return (cell.first_fit_s,) if cell.first_fit_s else ()

    def logs(self, side: Sequence[Cell]) -> list[float]:
        return [math.log(median(self.samples(cell))) for cell in side]

    def scatter(self) -> tuple[float, int]:
        """The sum of squares between runs of one side, and its degrees of freedom."""
        sides = [self.logs(side) for side in (self.old, self.new) if len(side) > 1]
        return sum(variance(s) * (len(s) - 1) for s in sides), sum(len(s) - 1 for s in sides)


@dataclass(frozen=True)
class Timing:
    cell: str
    measure: Measure
    old_s: float
    new_s: float
    ratio: float  # new over old, so above 1 is slower
    low: float
    high: float
    change: Change


def timing_changes(pairs: Sequence[Pair], threshold: float) -> list[Timing]:
    pairs = [pair for pair in pairs if all(map(pair.samples, (*pair.old, *pair.new)))]
    z = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(1, len(pairs)))  # Bonferroni
    noise = {}
    for measure, assumed in _ASSUMED_NOISE.items():
        scatters = [pair.scatter() for pair in pairs if pair.measure == measure]
        squares = _ASSUMED_WEIGHT * assumed**2 + sum(squares for squares, _ in scatters)
        noise[measure] = squares / (_ASSUMED_WEIGHT + sum(freedom for _, freedom in scatters))
    return [_timing(pair, noise[pair.measure], z, threshold) for pair in pairs]


def _timing(pair: Pair, pooled: float, z: float, threshold: float) -> Timing:
    squares, freedom = pair.scatter()
    between = max(pooled, squares / freedom if freedom else 0)
    error = math.sqrt(
        sum(
            (between + fmean(sampling_variance(pair.samples(cell)) for cell in side)) / len(side)
            for side in (pair.old, pair.new)
        )
    )
    old, new = fmean(pair.logs(pair.old)), fmean(pair.logs(pair.new))
    # A side that shared its machine may have been slowed by that alone.
    low = math.exp(new - old - z * error - _handicap(pair.new, pair.old))
    high = math.exp(new - old + z * error + _handicap(pair.old, pair.new))
    ratio, limit, change = math.exp(new - old), 1 + threshold, Change.INCONCLUSIVE
    if low > 1 and ratio > limit:
        change = Change.SLOWER
    elif high < 1 and ratio < 1 / limit:
        change = Change.FASTER
    elif 1 / limit <= low and high <= limit:
        change = Change.SAME
    cell = pair.new[0].id
    return Timing(cell, pair.measure, math.exp(old), math.exp(new), ratio, low, high, change)


def _handicap(side: Sequence[Cell], other: Sequence[Cell]) -> float:
    """The log of how much slower its surroundings could have made `side` than `other`."""

    def crowding(cells: Sequence[Cell]) -> float:
        return fmean(math.log1p(min(c.busy_cores or 0, c.threads or 1)) for c in cells)

    def pace(cells: Sequence[Cell]) -> float:
        return fmean(math.log(cell.pace_s or 1) for cell in cells)

    same_machine = side[0].machine == other[0].machine
    slower = max(0, pace(side) - pace(other)) if same_machine else 0
    return slower + max(0, crowding(side) - crowding(other))
