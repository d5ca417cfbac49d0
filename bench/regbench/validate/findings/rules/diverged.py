"""Steps so long that each one overshoots further than the last, along the steepest axis."""

from collections.abc import Iterator

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.geometry import Frame
from regbench.validate.findings.hypothesis import Hypothesis
from regbench.validate.findings.paths import starts
from regbench.validate.findings.remedies import refit
from regbench.validate.findings.wording import about

CODE = "diverged"


def finding(case: Case) -> Finding:
    """Also for predictions that are not finite, where there is nothing to weigh."""
    size = "not finite"
    if np.isfinite(case.judgement.gap):
        times = case.judgement.gap * case.yardstick / case.spread
        size = f"off by {about(times)} times the spread of y"
    if case.clues.closed_form or not case.exact.rank:
        return Finding(CODE, f"The predictions are {size}.", refit(case, "Fit again in float64."))
    raw, standard = (
        stable_rate(case, frame) for frame in (case.geometry.raw, case.geometry.standard)
    )
    message = (
        f"The predictions are {size}, as when training blows up. On the mean squared error, "
        f"full-batch SGD is stable below rate {raw:.2g} on these columns, and below {standard:.2g} "
        f"once they are standardised. Small batches need less. {case.clues.training}"
    ).rstrip()
    if not case.context.recipe:
        message += " A summed loss multiplies the rate by the batch size."
    return Finding(CODE, message, refit(case, "Standardise the columns and lower the rate."))


def stable_rate(case: Case, frame: Frame) -> float:
    """2 / λmax of the Hessian, which is 2XᵀX / (rows × targets)."""
    return float(len(case.exact.targets) / frame.curvatures[0])


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    """For a blow-up that was stopped before it overflowed."""
    if case.distance < 3 * case.y_rms:
        return
    recipe = case.context.recipe
    for frame in [starts(case)[0].frame] if recipe else [case.geometry.raw, case.geometry.standard]:
        if (
            recipe
            and recipe.batch_size == "full"
            and (recipe.learning_rate or 0) < stable_rate(case, frame)
        ):
            continue
        # The larger the power, the longer the steepest axis has had to outgrow the others.
        shares = (frame.curvatures / frame.curvatures[0]) ** np.array([[1], [2], [4], [16]])
        yield Hypothesis(
            code=CODE,
            prior=0.01,
            leftovers=np.tile(case.fit - case.answer, (len(shares), 1)),
            slack=case.distance**2 * shares / shares.sum(1, keepdims=True)
            + case.y_rms**2 / case.geometry.size,
            frame=frame,
            finding=lambda _: finding(case),
        )
