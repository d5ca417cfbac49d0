"""A loss that compares every prediction in a batch with every target in it.

Only one pair in `batch` belongs together, so the slopes come out at 1 / batch of their size.
"""

from collections.abc import Iterator

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis, along_curve
from regbench.validate.findings.remedies import refit
from regbench.validate.findings.wording import left

CODE = "broadcast-loss"


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    level = case.answer * (np.arange(case.geometry.size) < case.geometry.lead)
    slopes = case.answer - level
    if not case.geometry.lead or not slopes.any():
        return
    factors, weights, leftovers = along_curve(
        case, lambda factors: level + np.outer(factors, slopes), 1 / 512, 1 / 3
    )
    factors, leftovers = np.append(factors, 0), np.vstack([leftovers, case.fit - level])

    def finding(best: int) -> Finding:
        message = (
            f"The mean prediction is right, but the slopes are only {factors[best]:.2g} times the "
            f"exact ones. {left(case, leftovers[best])} Targets shaped (n,) against predictions "
            "shaped (n, 1) do this: the loss broadcasts to (n, n), and slopes shrink to about "
            "1 / batch size. Rows of y that were out of step with X look the same."
        )
        advice = "In your own loss, reshape first: y_true = tf.reshape(y_true, tf.shape(y_pred))"
        return Finding(CODE, message, refit(case, advice))

    yield Hypothesis(
        code=CODE,
        prior=0.06,
        leftovers=leftovers,
        weights=np.append(0.7 * weights, 0.3),
        finding=finding,
    )
