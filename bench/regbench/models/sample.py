"""A few rows with the exact predictions and the model's, kept so that a check can be drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regbench.exact.answer import Exact
from regbench.exact.rows import Rows
from regbench.judging.line import Line
from regbench.judging.probing import Predictions
from regbench_core.arrays import Array

_MOST_ROWS = 300


@dataclass(frozen=True)
class PlotSample:
    feature: Array | None  # where there is only one
    y: Array
    exact: Array
    predicted: Array

    @classmethod
    def of(cls, rows: Rows, exact: Exact, model: Predictions) -> Self:
        """Evenly spaced rows, in one pass."""
        wanted = np.linspace(0, rows.count - 1, min(rows.count, _MOST_ROWS)).round().astype(int)
        parts, start = [], 0
        for X, y in rows:
            here = wanted[(start <= wanted) & (wanted < start + len(X))] - start
            parts.append((X[here], y[here]))
            start += len(X)
        X, y = map(np.concatenate, zip(*parts, strict=True))
        if model.predictions is not None:
            predicted = model.predictions[wanted]
        else:
            assert model.predict is not None
            predicted = model.predict(X)
        return cls(X[:, 0] if X.shape[1] == 1 else None, y, Line.of(exact).predict(X), predicted)
