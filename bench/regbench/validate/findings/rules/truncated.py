"""A solver that treats the smallest singular values as zero."""

from collections.abc import Iterator

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.geometry import Frame
from regbench.validate.findings.hypothesis import Hypothesis
from regbench.validate.findings.remedies import refit, solve_directly
from regbench.validate.findings.wording import left

CODE = "truncated"
# Where solvers cut, as a share of the largest singular value: scikit-learn, then the rest.
_USUAL_CUT, _HIGHEST_CUT = 1e-6, 1e-4


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    geometry = case.geometry
    if geometry.size == geometry.lead:
        return
    # scikit-learn centres first, perhaps after a scaler. A pseudo-inverse does neither.
    yield from _cut(case, geometry.slopes_frame(1.0), _HIGHEST_CUT)
    yield from _cut(case, geometry.slopes_frame(geometry.scale), _HIGHEST_CUT)
    yield from _cut(case, geometry.raw, _HIGHEST_CUT if case.clues.closed_form else 1e-12)


def _cut(case: Case, frame: Frame, small: float) -> Iterator[Hypothesis]:
    ratios = np.sqrt(frame.curvatures / frame.curvatures[0])
    ranks = np.flatnonzero(ratios < small)
    if not len(ranks):
        return
    points = frame.shrink(case.answer, 1.0 * (np.arange(len(ratios)) >= ranks[:, None]))

    def finding(best: int) -> Finding:
        moved = np.abs(case.coef - case.exact_coef) / np.abs(case.exact_coef)
        column = int(np.nan_to_num(moved, posinf=0).argmax())
        message = (
            f"The fit is a truncated SVD: the solver kept {ranks[best]} of {len(ratios)} "
            f"directions, and dropped singular values from {ratios[ranks[best]]:.1e} of the "
            f"largest down. {case.exact.features[column]!r} came out {case.coef[column]:.3g}, "
            f"not {case.exact_coef[column]:.4g}. {left(case, case.fit - points[best])}"
        )
        remedy = refit if case.clues.scikit_learn else solve_directly
        return Finding(CODE, message, remedy(case, "Centre and scale the columns before solving."))

    weights = np.where(ranks == np.sum(ratios >= _USUAL_CUT), 0.8, 0.2 / len(ranks))
    yield Hypothesis(
        code=CODE, prior=1.0, leftovers=case.fit - points, weights=weights, finding=finding
    )
