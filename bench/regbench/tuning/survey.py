"""What the tuner knows of the loss before it tries a recipe."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regbench.exact.answer import Exact
from regbench_backends.protocol import Problem
from regbench_backends.training.scaling import Scaling, over_blocks
from regbench_core.arrays import Array


@dataclass(frozen=True)
class Survey:
    """Of the staged rows, at the initial weights."""

    pulls: Array  # the mean of each feature times each target's residual
    residual_mean: Array
    residual_rms: Array
    longest_row: float  # its sum of squares

    @classmethod
    def of(cls, problem: Problem) -> Self:
        def sums(rows: slice) -> tuple[Array, Array, Array, float]:
            X = np.asarray(problem.X[rows], np.float64)
            residuals = X @ problem.weights - problem.y[rows]
            longest = np.einsum("ij,ij->i", X, X).max()
            return X.T @ residuals, residuals.sum(0), (residuals**2).sum(0), float(longest)

        pulls, (total, squares) = np.zeros(problem.weights.shape), np.zeros((2, problem.y.shape[1]))
        longest, count = 0.0, len(problem.X)
        for part in over_blocks(sums, problem.X):
            pulls, total, squares = pulls + part[0], total + part[1], squares + part[2]
            longest = max(longest, part[3])
        return cls(pulls / count, total / count, np.sqrt(squares / count), longest)


def second_moments(exact: Exact, scaling: Scaling) -> Array:
    """The mean products of the scaled columns and the bias's, from the solve's triangle."""
    triangle = exact.triangle
    if exact.objective.loss == "mse" and exact.objective.l2:
        triangle = triangle[: -len(exact.features)]  # the penalty's rows
    spread = scaling.differences(triangle / np.sqrt(exact.rows))
    means = np.append(scaling.features(exact.x_mean), exact.fit_intercept)
    return np.asarray(np.pad(spread.T @ spread, (0, 1)) + np.outer(means, means))
