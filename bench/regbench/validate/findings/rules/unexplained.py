"""Any other cause. It stands among the rivals so that a poor explanation can lose to none."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis, along_curve
from regbench.validate.findings.remedies import refit

CODE = "unexplained"
_PRIOR = 0.05


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    """Errors of any size. Many faults leave the mean right, and many shrink the slopes."""
    geometry, error = case.geometry, case.fit - case.answer
    prior = _PRIOR * (1e-3 if case.context.recipe else 1)
    common = partial(Hypothesis, code=CODE, gated=False, finding=lambda _: finding(case))
    yield common(prior=0.4 * prior, leftovers=error[None], scatter=10 * case.distance)
    yield _one_coefficient(case, 0.1 * prior)
    if not 0 < geometry.lead < geometry.size:
        return
    slopes = np.arange(geometry.size) > 0
    lengths = np.append(0, np.linalg.norm(geometry.tilt / geometry.scale, axis=1))
    shapes = np.array(
        [slopes, lengths**2, np.divide(1, lengths**2, out=0 * lengths, where=slopes), ~slopes]
    )
    shapes /= shapes.sum(1, keepdims=True)
    shrinkage = np.append(0, np.geomspace(0.003, 1, 24))
    sizes = case.distance * 2.0 ** np.arange(-2, 2)
    kept, size, shape = (
        grid.ravel() for grid in np.indices((len(shrinkage), len(sizes), len(shapes)))
    )
    yield common(
        prior=0.6 * prior,
        leftovers=error + np.outer(shrinkage[kept], case.answer * slopes),
        weights=np.where(kept, 0.4 / 24, 0.6) * 0.1 / len(shapes),
        slack=sizes[size, None] ** 2 * shapes[shape],
        frame=geometry.white,
    )


def _one_coefficient(case: Case, prior: float) -> Hypothesis:
    """The coefficient that is most wrong is off by some factor, and the rest is right."""
    column = np.argmax(np.abs(case.coef - case.exact_coef) * case.geometry.rms)
    term = case.geometry.point(case.exact_coef * (np.arange(len(case.coef)) == column), 0.0)
    _, weights, leftovers = along_curve(
        case, lambda factors: case.answer + np.outer(factors - 1, term), 1e-3, 1e3
    )
    return Hypothesis(
        code=CODE,
        prior=prior,
        leftovers=leftovers,
        weights=weights,
        finding=lambda _: finding(case),
    )


def finding(case: Case, rejected: Sequence[str] = (), rivals: Sequence[str] = ()) -> Finding:
    message = f"No cause that was tested stands out for the gap of {case.judgement.gap:.3g}."
    if not case.exact.fit_intercept and case.intercept:
        message += (
            f" The model has an intercept of {case.intercept:.4g}, but was checked as having none."
        )
    if rivals:
        message += f" Possible, but not shown: {', '.join(rivals)}."
    if rejected:
        message += f" Tested and not enough alone: {', '.join(rejected)}."
    advice = "Make sure that X and y are the training rows, then compare with a plain fit:"
    return Finding(CODE, message, refit(case, advice))
