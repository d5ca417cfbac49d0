"""The optimum of a robust loss, found by reweighted least squares on a sample of the rows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis
from regbench.validate.findings.remedies import refit
from regbench.validate.findings.wording import left
from regbench_backends.protocol import Array

CODE = "other-loss"
_ROUNDS = 50

# Each loss's ψ(r) / r, from the size of the residual r.
_LOSSES: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "absolute error": (0.04, lambda size: 1 / size),
    "the Huber loss with delta 1": (0.015, lambda size: 1 / np.maximum(size, 1)),
}


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    # A median is within one standard deviation of a mean, so the optima cannot be far apart.
    if case.distance > 2 * case.noise or len(case.survey.y) <= case.geometry.size:
        return
    Z = case.geometry.coordinates(case.survey.X)
    residuals = case.survey.y - Z @ case.answer
    for name, (prior, weight) in _LOSSES.items():
        shift: Array = case.fit - case.answer
        for _ in range(_ROUNDS):
            weighted = Z.T * weight(np.maximum(np.abs(residuals - Z @ shift), 1e-4 * case.noise))
            shift = np.linalg.lstsq(weighted @ Z, weighted @ residuals)[0]
        leftover = case.fit - case.answer - shift
        yield Hypothesis(
            code=CODE,
            prior=prior,
            leftovers=leftover[None],
            finding=partial(
                _finding, case, name, leftover, Z @ (case.fit - case.answer), residuals
            ),
        )


def _finding(
    case: Case, name: str, leftover: Array, moved: Array, residuals: Array, _: int
) -> Finding:
    message = (
        f"The fit minimises {name}, not squared error: its mean absolute error is "
        f"{np.abs(residuals - moved).mean():.4g}, against {np.abs(residuals).mean():.4g} for the "
        f"exact answer. {left(case, leftover)}"
    )
    return Finding(CODE, message, refit(case, 'Use loss="mse", unless you want a robust fit.'))
