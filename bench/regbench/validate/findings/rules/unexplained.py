"""Any other cause. It stands among the rivals so that a poor explanation can lose to none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis, along_curve
from regbench.validate.findings.remedies import refit

CODE = "unexplained"
_PRIOR = 0.05
_SIZES = 2.0 ** np.arange(-2, 2)  # of an error, beside the one seen


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    """Errors of any size, and the shapes of error that many unrelated faults share."""
    prior = _PRIOR * (1e-3 if case.context.recipe else 1)
    unknown = Hypothesis(
        code=CODE,
        prior=prior,
        leftovers=(case.fit - case.answer)[None],
        gated=False,
        finding=lambda _: finding(case),
    )
    yield replace(unknown, prior=0.4 * prior, scatter=10 * case.distance)
    yield _one_coefficient(case, replace(unknown, prior=0.1 * prior, gated=True))
    if 0 < case.geometry.lead < case.geometry.size:
        yield _right_mean(case, replace(unknown, prior=0.25 * prior))
        yield _right_direction(case, replace(unknown, prior=0.3 * prior))


def _one_coefficient(case: Case, unknown: Hypothesis) -> Hypothesis:
    """The coefficient that is most wrong is off by some factor, as in other units."""
    column = np.argmax(np.abs(case.coef - case.exact_coef) * case.geometry.rms)
    term = case.geometry.point(case.exact_coef * (np.arange(len(case.coef)) == column), 0.0)
    _, weights, leftovers = along_curve(
        case, lambda factors: case.answer + np.outer(factors - 1, term), 1e-3, 1e3
    )
    return replace(unknown, leftovers=leftovers, weights=weights)


def _right_mean(case: Case, unknown: Hypothesis) -> Hypothesis:
    """Only the slopes are wrong, and perhaps shrunken; or only the level is."""
    geometry = case.geometry
    slopes = np.arange(geometry.size) > 0
    steep = np.append(0, ((geometry.tilt / geometry.scale) ** 2).sum(1))
    shapes = np.array([slopes, steep, np.append(0, 1 / steep[1:]), ~slopes])
    shapes /= shapes.sum(1, keepdims=True)
    shares, sizes = np.append(0, np.geomspace(0.003, 1, 24)), case.distance * _SIZES
    share, size, shape = np.indices((len(shares), len(sizes), len(shapes))).reshape(3, -1)
    return replace(
        unknown,
        leftovers=unknown.leftovers + np.outer(shares[share], case.answer * slopes),
        weights=np.where(share, 0.4 / (len(shares) - 1), 0.6) / len(sizes) / len(shapes),
        slack=sizes[size, None] ** 2 * shapes[shape],
        frame=geometry.white,
    )


def _right_direction(case: Case, unknown: Hypothesis) -> Hypothesis:
    """The slopes are in proportion and the level is anywhere, as after a transform of y."""
    level = np.arange(case.geometry.size) == 0
    _, weights, leftovers = along_curve(
        case, lambda factors: np.where(level, case.answer, np.outer(factors, case.answer)), 0.01, 3
    )
    slack = np.tile(level * case.distance**2, (len(weights), 1))
    return replace(
        unknown, leftovers=leftovers, weights=weights, slack=slack, frame=case.geometry.white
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
