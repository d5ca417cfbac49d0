"""The least-squares solution, against which every fit is judged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regbench.validate.rows import ArrayRows, Rows
from regbench_backends.protocol import Array


@dataclass(frozen=True, kw_only=True)
class Exact:
    """The exact answer. Coefficients are targets × features; norms are over all the rows."""

    coef: Array
    intercept: Array
    std_errors: Array  # NaN where a coefficient is not unique, or no rows are left over
    intercept_std_errors: Array
    rank: int  # counts the intercept
    unique: NDArray[np.bool_]  # per feature
    intercept_unique: bool
    dependent: tuple[str, ...]  # the features that are not unique
    features: tuple[str, ...]
    targets: tuple[str, ...]
    rows: int
    fit_intercept: bool
    condition: float  # of the standardised columns, over the directions that count towards rank
    noise: Array
    signal: Array
    spread: Array
    sigma: Array  # noise / √(rows − rank); 0 when no rows are left over
    x_mean: Array
    x_sd: Array  # over n, and exactly 0 for a constant column
    y_mean: Array
    y_sd: Array
    triangle: Array  # R, with RᵀR = (X − x_mean)ᵀ(X − x_mean)
    x_mean_low: Array  # what rounding took from x_mean
    fitted_mean: Array  # of the exact predictions


@dataclass(frozen=True)
class Solution:
    """The exact answer in scikit-learn's shapes: a 1-D y gives a 1-D `coef`."""

    coef: Array
    intercept: float | Array
    std_errors: Array
    intercept_std_error: float | Array
    rank: int
    features: tuple[str, ...]
    dependent: tuple[str, ...]


def solve(X: Any, y: Any, fit_intercept: bool = True) -> Solution:
    """Solve least squares, to the digits that the data holds."""
    exact = solve_rows(ArrayRows.of(X, y), fit_intercept=fit_intercept)
    target = 0 if np.ndim(y) == 1 else slice(None)
    return Solution(
        exact.coef[target],
        exact.intercept[target],
        exact.std_errors[target],
        exact.intercept_std_errors[target],
        exact.rank,
        exact.features,
        exact.dependent,
    )


def solve_rows(rows: Rows, *, fit_intercept: bool = True) -> Exact:
    X, y = (np.vstack(chunks) for chunks in zip(*rows, strict=True))
    n = len(X)
    x_mean, y_mean = X[0] + (X - X[0]).mean(0), y[0] + (y - y[0]).mean(0)
    A, b = X - x_mean * fit_intercept, y - y_mean * fit_intercept
    norms = np.linalg.norm(A, axis=0)
    factor = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    u, s, vt = np.linalg.svd(A * factor, full_matrices=False)
    kept = s > 1e-12 * s[0]
    T = factor[:, None] * vt[kept].T / s[kept]
    weights = T @ (u[:, kept].T @ b)
    intercept = (y_mean - x_mean @ weights) * fit_intercept
    rank = int(kept.sum()) + fit_intercept
    unique = (vt[kept] ** 2).sum(0) > 1 - 1e-10
    fitted = X @ weights + intercept
    noise = np.linalg.norm(y - fitted, axis=0)
    sigma = noise / np.sqrt(n - rank) if n > rank else 0 * noise
    spread = np.linalg.norm(b, axis=0)
    size = np.linalg.norm(y, axis=0)
    variance = fit_intercept * (1 / n + ((x_mean @ T) ** 2).sum())
    return Exact(
        coef=weights.T,
        intercept=intercept,
        std_errors=np.outer(sigma, np.where(unique, np.linalg.norm(T, axis=1), np.nan)),
        intercept_std_errors=sigma * np.sqrt(variance),
        rank=rank,
        unique=unique,
        intercept_unique=bool(unique.all()),
        dependent=tuple(name for name, u in zip(rows.features, unique, strict=True) if not u),
        features=rows.features,
        targets=rows.targets,
        rows=n,
        fit_intercept=fit_intercept,
        condition=float(s[0] / s[kept][-1]) if kept.any() else 1.0,
        noise=noise,
        signal=np.linalg.norm(A @ weights, axis=0),
        spread=np.where(np.ptp(y, axis=0) > 0, spread, np.where(size > 0, size, np.sqrt(n))),
        sigma=sigma,
        x_mean=x_mean,
        x_sd=(X - x_mean).std(0),
        y_mean=y_mean,
        y_sd=(y - y_mean).std(0),
        triangle=np.linalg.qr(X - x_mean, mode="r"),
        x_mean_low=(X - x_mean).mean(0),
        fitted_mean=fitted.mean(0),
    )
