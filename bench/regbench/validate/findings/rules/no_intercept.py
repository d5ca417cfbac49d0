"""The best line through the origin, or through (mean of X, 0) after a centring layer."""

from collections.abc import Iterator

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis
from regbench.validate.findings.remedies import refit
from regbench.validate.findings.wording import left
from regbench_backends.protocol import Array

CODE = "no-intercept"
_EXACTLY_ZERO = 1e3  # the odds against hitting 0 by chance, which scatter would not preserve


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    if not case.geometry.lead:
        return
    if abs(case.intercept) <= 1e-9 * case.y_rms:
        yield _through(case, np.zeros_like(case.coef), "The intercept is exactly 0")
    elif abs(case.fit[0]) <= 1e-5 * case.y_rms:
        yield _through(case, case.exact.x_mean, f"The mean prediction is 0, not {case.y_mean:.4g}")


def _through(case: Case, anchor: Array, sign: str) -> Hypothesis:
    row = case.geometry.coordinates(anchor[None])[0]
    leftover = case.fit - (case.answer - row * (row @ case.answer) / (row @ row))

    def finding(_: int) -> Finding:
        message = (
            f"{sign}, and the fit is the best one without an intercept; the exact intercept is "
            f"{case.exact.intercept[case.target]:.4g}. {left(case, leftover)}"
        )
        advice = "Give the model a bias. If it has none on purpose, check with fit_intercept=False."
        return Finding(CODE, message, refit(case, advice))

    return Hypothesis(
        code=CODE, prior=0.05 * _EXACTLY_ZERO, leftovers=leftover[None], finding=finding
    )
