"""A probe is one call of the training function, on rows that the audit made up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regbench_core.arrays import Array
from regbench_core.text import counted


@dataclass(frozen=True, eq=False)
class Probe:
    """A few distinct rows, each repeated. A replay then costs the same for any number of rows."""

    distinct_X: Array
    distinct_y: Array
    index: NDArray[np.intp]  # which distinct row stands at each place
    epochs: int

    @property
    def X(self) -> Array:
        return self.distinct_X[self.index]

    @property
    def y(self) -> Array:
        return self.distinct_y[self.index]

    @property
    def rows(self) -> int:
        return len(self.index)

    def __str__(self) -> str:
        return f"{counted(self.epochs, 'epoch')} on {counted(self.rows, 'row')}"


@dataclass(frozen=True, eq=False)
class Observation:
    """Weights are the coefficients, then the bias."""

    probe: Probe
    weights: Array
    start: Array | None = None  # the initial weights, where they could be read as they are
