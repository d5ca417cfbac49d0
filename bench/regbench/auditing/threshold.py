"""Finding a batch size, or another count, in few calls."""

from collections.abc import Callable, Collection

import numpy as np


def last_holding(
    holds: Callable[[int], bool], low: int, high: int, likely: Collection[int] = ()
) -> int:
    """The greatest count from `low` to `high` that `holds`, given that `low` does.

    Each question halves the belief, not the range. People choose powers of 2 and round numbers.
    """
    counts = np.arange(low, high + 1)
    belief = (1 + 5 * (counts % 5 == 0) + 10 * (counts % 50 == 0)) / (counts + 20.0) ** 1.5
    belief[(counts & (counts - 1)) == 0] += 0.5 / (1 + counts[(counts & (counts - 1)) == 0] / 256)
    belief[np.isin(counts, list(likely))] += 3
    while len(counts) > 1:
        below = np.cumsum(belief)[:-1] / belief.sum()
        asked = int(np.abs(below - 0.5).argmin()) + 1
        kept = slice(asked, None) if holds(int(counts[asked])) else slice(asked)
        counts, belief = counts[kept], belief[kept]
    return int(counts[0])
