"""A solver that treats the smallest singular values as zero."""

from collections.abc import Iterator

import numpy as np

from regbench.findings.finding import Finding
from regbench.findings.geometry import Frame
from regbench.findings.hypothesis import Hypothesis
from regbench.findings.judged_fit import JudgedFit
from regbench.findings.remedies import solve_directly, with_code
from regbench.findings.wording import explains
from regbench_core.arrays import Array
from regbench_core.text import sentences

CODE, CAUSE = "truncated", "a solver's cut-off"
# Where solvers cut, as a share of the largest singular value: scikit-learn, then the rest.
_USUAL_CUT, _HIGHEST_CUT = 1e-6, 1e-4
_BEYOND_STEPS = 1e-9  # nobody trains at the rate that a loss this lopsided would need
_NEAR_CUT = 1e-13  # from here down, a solver's own singular vectors are inexact
_WITHIN_FLOAT64 = 1e-10  # from here up, a solver with no cut-off keeps digits enough for a match

WITH_TOL_0 = "--backend sklearn-tol0 --dtype float64"
_NO_CUT = """\
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

model = make_pipeline(StandardScaler(), LinearRegression(tol=0)).fit(X.astype(float), y)"""


def finding(judged: JudgedFit) -> Finding | None:
    """For a fit that is right along every axis but those that are lost in float64's rounding."""
    if CODE in judged.clues.ruled_out or judged.clues.declared or not judged.geometry.size:
        return None
    if judged.geometry.raw_condition_bound < _BEYOND_STEPS**-2:
        return None
    frame = judged.geometry.raw
    ratios = np.sqrt(frame.curvatures / frame.curvatures[0])
    errors = (judged.fit - judged.answer) @ frame.axes
    kept = int(np.sum(np.cumsum(errors**2) < (1e-3 * judged.distance) ** 2))
    # The best line through the origin looks the same on timestamps, but its intercept is 0.
    through_origin = judged.geometry.lead and judged.intercept == 0
    if through_origin or not 0 < kept < len(ratios) or ratios[kept] > _NEAR_CUT * 10:
        return None
    dropped = (judged.fit @ frame.axes)[kept + (ratios[kept - 1] < _BEYOND_STEPS) :]
    if np.linalg.norm(dropped) > 0.05 * judged.distance:
        return None
    return _finding(judged, ratios, kept, dropped, centred=False)


def hypotheses(judged: JudgedFit) -> Iterator[Hypothesis]:
    geometry = judged.geometry
    if geometry.size == geometry.lead:
        return
    # scikit-learn centres first, perhaps after a scaler. A pseudo-inverse does neither.
    yield from _cut(judged, geometry.slopes_frame(1.0), 1.0, centred=True)
    yield from _cut(judged, geometry.slopes_frame(geometry.scale), 1.0, centred=True)
    # On raw columns, descent from zero also stalls after the steepest axes.
    yield from _cut(judged, geometry.raw, 1.0 if judged.clues.closed_form else 0.02, centred=False)


def _cut(judged: JudgedFit, frame: Frame, prior: float, *, centred: bool) -> Iterator[Hypothesis]:
    ratios = np.sqrt(frame.curvatures / frame.curvatures[0])
    ranks = np.flatnonzero(ratios < _HIGHEST_CUT)
    if not len(ranks):
        return
    points = frame.shrink(judged.answer, 1.0 * (np.arange(len(ratios)) >= ranks[:, None]))
    yield Hypothesis(
        code=CODE,
        prior=prior,
        leftovers=judged.fit - points,
        weights=np.where(ranks == np.sum(ratios >= _USUAL_CUT), 0.8, 0.2 / len(ranks)),
        finding=lambda best: _finding(
            judged, ratios, int(ranks[best]), judged.fit - points[best], centred=centred
        ),
    )


def _finding(
    judged: JudgedFit, ratios: Array, kept: int, leftover: Array, *, centred: bool
) -> Finding:
    moved = np.abs(judged.coef - judged.exact_coef) / np.abs(judged.exact_coef)
    column = int(np.nan_to_num(moved * (judged.exact.x_sd > 0), posinf=0).argmax())
    cutoff, framework = judged.clues.cutoff, judged.clues.framework
    by_tol = kept == np.sum(ratios >= (cutoff or _USUAL_CUT)) and (centred or bool(cutoff))
    by_tol = by_tol and (framework is None or bool(cutoff))
    message = sentences(
        f"The fit is a truncated SVD: the solver kept {kept} of {len(ratios)} directions, and "
        f"treated singular values of {ratios[kept]:.1e} of the largest, and less, as zero.",
        f"{judged.exact.features[column]!r} came out {judged.coef[column]:.3g}, not "
        f"{judged.exact_coef[column]:.4g}.",
        explains(judged, leftover),
        by_tol
        and f"That is where scikit-learn's LinearRegression cuts at tol={cutoff or _USUAL_CUT:g}"
        f"{', its default' * (cutoff in (0, _USUAL_CUT))}; tol=0 keeps them.",
    )
    exact = judged.exact
    if by_tol and judged.context.backend == "sklearn" and ratios[-1] > _WITHIN_FLOAT64:
        return Finding(CODE, message, WITH_TOL_0)
    if (
        by_tol
        and cutoff
        and exact.fit_intercept
        and not exact.dependent
        and judged.is_plain
        and not judged.context.backend
    ):
        advice = "Pass tol=0 to LinearRegression. Standardising the columns keeps more digits."
        return Finding(CODE, message, with_code(judged, advice, _NO_CUT))
    advice = "Centre and scale the columns before you solve."
    return Finding(CODE, message, solve_directly(judged, advice))
