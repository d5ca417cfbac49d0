"""Phrases that the findings share."""

from collections.abc import Iterable

import numpy as np

from regbench.validate.findings.case import Case
from regbench_backends.protocol import Array


def listed(names: Iterable[str], most: int = 8) -> str:
    """Quoted, so that a name can never end a comment or a line of a remedy."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def left(case: Case, leftover: Array) -> str:
    """How much of the gap a refit does not account for."""
    remaining = np.linalg.norm(leftover) / case.yardstick
    return f"That leaves {remaining:.2g} of the gap of {case.distance / case.yardstick:.3g}."


def about(number: float) -> str:
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.0f}" if 10 <= rounded < 1e7 else f"{rounded:.2g}"
