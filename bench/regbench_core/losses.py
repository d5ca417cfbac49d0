"""The derivative of each loss, written once for objectives, backends and the audit.

An error is prediction − target. `xp` is the arrays' module, in NumPy's spelling.
"""

from typing import Any

import numpy as np


def slopes(loss: str, errors: Any, xp: Any = np, *, delta: Any = 1.0, quantile: float = 0.5) -> Any:
    """Of a loss that is a sum over the errors."""
    if loss == "mse":
        return 2 * errors
    if loss == "huber":
        return xp.clip(errors, -delta, delta)
    if loss == "log-cosh":
        return xp.tanh(errors)
    if loss == "mae":
        return xp.sign(errors)
    return xp.sign(errors) / 2 + (0.5 - quantile)


def root_slopes(errors: Any, shares: Any) -> Any:
    """Of √(Σ share·e²) along the last axis, for each unit of an error's share."""
    root = np.sqrt(np.sum(shares * errors * errors, axis=-1, keepdims=True))
    return errors / np.where(root > 0, root, 1)
