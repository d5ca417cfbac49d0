"""The exact answer of the first rows only, as `validation_split` leaves them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis
from regbench.validate.findings.remedies import refit
from regbench.validate.findings.wording import left
from regbench_backends.protocol import Array

CODE = "held-out-tail"
_USUAL_PERCENTS = (10, 15, 20, 25, 30, 33, 40, 50)


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    rows, size = case.exact.rows, case.geometry.size
    shares: dict[int, float] = {}
    for percent in range(1, 61) if size <= 200 else _USUAL_PERCENTS:
        count = int(rows * (1 - percent / 100))
        shares[count] = shares.get(count, 0) + (10 if percent in _USUAL_PERCENTS else 1)
    step = max(1, 10 ** int(np.log10(rows)) // 2)
    for count in range(step, rows, step):  # X[:400]
        shares[count] = shares.get(count, 0) + (2 * count >= rows)
    counts = sorted(count for count, share in shares.items() if share and size <= count < rows)
    if not counts:
        return
    leftovers = case.fit - np.array(list(_answers_of_heads(case, counts)))

    def finding(best: int) -> Finding:
        count = counts[best]
        message = (
            f"The fit is the exact answer of the first {count:,} of the {rows:,} rows. "
            f"{left(case, leftovers[best])} validation_split={1 - count / rows:.2g} does this: it "
            "holds out the last rows, before any shuffling. If the rows are in some order, "
            "shuffle them before you train."
        )
        remedy = f"# Check on the rows that were fitted.\nX, y = X[:{count}], y[:{count}]"
        if not case.negligible(leftovers[best]):
            remedy = refit(case, "Train on all the rows, or shuffle them before holding some out.")
        return Finding(CODE, message, remedy)

    weights = np.array([shares[count] for count in counts])
    yield Hypothesis(
        code=CODE, prior=0.08, leftovers=leftovers, weights=weights / weights.sum(), finding=finding
    )


def _answers_of_heads(case: Case, counts: list[int]) -> Iterator[Array]:
    """One pass. The normal equations are safe here, since the coordinates are whitened."""
    size = case.geometry.size
    gram, pull, start = 1e-9 * np.eye(size), np.zeros(size), 0
    for X, y in case.rows:
        Z = case.geometry.coordinates(X)
        residuals = y[:, case.target] - Z @ case.answer
        cuts = [count - start for count in counts if start < count <= start + len(X)]
        for piece, (low, high) in enumerate(pairwise([0, *cuts, len(X)])):
            gram += Z[low:high].T @ Z[low:high]
            pull += residuals[low:high] @ Z[low:high]
            if piece < len(cuts):
                yield case.answer + np.linalg.solve(gram, pull)
        start += len(X)
