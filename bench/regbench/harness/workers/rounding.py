"""Inside a worker, off the clock: causes that a cell can show and its weights alone cannot."""

import numpy as np

from regbench.findings.finding import Finding
from regbench.findings.rules import precision as precision_rule
from regbench.judging.verdict import Judgement, Verdict
from regbench_core.arrays import Array
from regbench_core.placement import Precision
from regbench_core.text import about

_NEARLY_SINGULAR = 0.01  # XᵀX is a long sum, so its error is many roundings
_WORSE = 2  # a ratio of gaps that is more than chance


def of_mixed(precision: Precision, own: Judgement, control: Judgement) -> Finding | None:
    """Rounding is to blame where the same steps in float32, the `control`, do clearly better."""
    if not (control.verdict is Verdict.MATCH or own.gap > _WORSE * control.gap):
        return None
    reached = f"a gap of {own.gap:.2g}" if np.isfinite(own.gap) else "NaN or infinity"
    message = (
        f"{precision.compute} is too coarse here. The same steps end at a gap of "
        f"{control.gap:.2g} in float32, and at {reached} in {precision}."
    )
    return Finding(precision_rule.CODE, message, "--dtype float32")


def of_breakdown(X: Array, fit_intercept: bool, precision: Precision) -> Finding | None:
    """For a solver that gave no answer, where XᵀX is singular to this precision."""
    design = np.hstack([X, np.ones((len(X), int(fit_intercept)))])
    design /= np.linalg.norm(design, axis=0).clip(min=np.finfo(float).tiny)
    condition = float(np.linalg.cond(design))
    if condition < (_NEARLY_SINGULAR / precision.roundoff) ** 0.5:
        return None
    message = (
        "The solver broke down, and gave no coefficients. The columns are nearly dependent: "
        f"scaled to one length, their condition number is {about(condition)}. That of XᵀX is its "
        f"square, which is too large for {precision}."
    )
    enough = precision.dtype == "float32" and condition**2 * 2.0**-53 < _NEARLY_SINGULAR
    remedy = "--dtype float64" if enough else "--backend solve --dtype float64"
    return Finding(precision_rule.CODE, message, remedy)
