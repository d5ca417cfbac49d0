"""The ways in which training code scales its rows: x' = (x − shift) / scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from regbench.auditing.description import Scaler
from regbench_core.arrays import Array


@dataclass(frozen=True)
class Units:
    """Shifts and scales of the features, then of the target."""

    shift: Array
    scale: Array
    returned: bool  # the model that comes back undoes them

    @classmethod
    def learnt(cls, scaler: Scaler | None, X: Array, y: Array) -> Self:
        table = np.column_stack([X, y])
        shift, scale = np.zeros(table.shape[1]), np.ones(table.shape[1])
        if scaler and len(table):
            scaled = slice(None if scaler.of_targets else -1)
            shift[scaled], scale[scaled] = _moments(scaler.kind, table[:, scaled])
        return cls(shift, np.where(scale == 0, 1, scale), bool(scaler and scaler.returned))

    def rows(self, X: Array, y: Array) -> tuple[Array, Array]:
        """With a column of ones for the bias."""
        table = (np.column_stack([X, y]) - self.shift) / self.scale
        return np.column_stack([table[:, :-1], np.ones(len(table))]), table[:, -1]

    @cached_property
    def as_returned(self) -> tuple[Array, Array]:
        """The matrix and the offset that turn trained weights into those that come back."""
        matrix, offset = np.eye(len(self.shift)), np.zeros(len(self.shift))
        if self.returned:
            matrix[:-1, :-1] /= self.scale[:-1]
            matrix[-1, :-1] = -self.shift[:-1] / self.scale[:-1]
            matrix, offset[-1] = matrix * self.scale[-1], self.shift[-1]
        return matrix, offset


def _moments(kind: str, table: Array) -> tuple[Array | float, Array | float]:
    if kind == "min-max":
        return table.min(0), np.ptp(table, axis=0)
    if kind == "max-abs":
        return 0.0, np.abs(table).max(0)
    if kind == "max":
        return 0.0, table.max(0)
    if kind == "centre":
        return table.mean(0), 1.0
    return table.mean(0), table.std(0, ddof=int(kind == "sample-standard" and len(table) > 1))
