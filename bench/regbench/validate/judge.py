"""How far a fit is from the exact answer, and the word for that."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from regbench.validate.exact import Exact
from regbench_backends.protocol import Array


class Verdict(StrEnum):
    MATCH = "match"
    CLOSE = "close"
    OFF = "off"
    DIVERGED = "diverged"


@dataclass(frozen=True)
class Line:
    """An affine fit, in the data's units."""

    coef: Array  # targets × features
    intercept: Array

    @classmethod
    def of(cls, exact: Exact) -> Self:
        return cls(exact.coef, exact.intercept)

    def predict(self, X: Array) -> Array:
        with np.errstate(all="ignore"):  # a diverged fit holds infinities
            return np.asarray(X, np.float64) @ self.coef.T + self.intercept


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    gap: float
    digits: float | None
    worst_target: str
    std_errors_off: float | None
    worst_coefficient: str | None
    vetoed: bool


def distances(exact: Exact, line: Line) -> Array:
    """|p − e| for each target."""
    with np.errstate(all="ignore"):
        offset = line.intercept + line.coef @ exact.x_mean - exact.fitted_mean
        tilt = np.linalg.norm((line.coef - exact.coef) @ exact.triangle.T, axis=1)
        return np.asarray(np.hypot(tilt, np.sqrt(exact.rows) * offset))


def gaps(exact: Exact, distance: Array) -> Array:
    """The gap of each target, given its |p − e|."""
    unit = np.maximum(np.minimum(exact.noise, exact.signal), 0.01 * exact.spread)
    return np.where(np.isfinite(distance), distance / unit, np.inf)


def gap(exact: Exact, line: Line) -> float:
    return float(gaps(exact, distances(exact, line)).max())


def judge(
    exact: Exact, line: Line, tolerance: float = 0.01, distance: Array | None = None
) -> Judgement:
    distance = distances(exact, line) if distance is None else distance
    each = gaps(exact, distance)
    worst = int(each.argmax())
    close = (each <= 10 * tolerance) | (distance <= np.maximum(exact.sigma, 0.01 * exact.spread))
    verdict = Verdict.CLOSE if close.all() else Verdict.OFF
    if each[worst] <= tolerance:
        verdict = Verdict.MATCH
    if not (distance <= 1e6 * exact.spread).all():
        verdict = Verdict.DIVERGED
    correct = digits(line, Line.of(exact)) if exact.unique.all() else None
    return Judgement(verdict, float(each[worst]), correct, exact.targets[worst], None, None, False)


def digits(found: Line, right: Line) -> float:
    ours, theirs = (np.column_stack([line.coef, line.intercept]) for line in (found, right))
    error = np.max(np.abs(ours - theirs) / np.where(theirs == 0, 1, np.abs(theirs)))
    return float(-np.log10(max(error, 1e-15))) if error < 1 else 0.0
