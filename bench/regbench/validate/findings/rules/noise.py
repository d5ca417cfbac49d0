"""Scatter about the exact answer, from noisy steps or from a fit to other rows."""

from collections.abc import Iterator

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.hypothesis import Hypothesis
from regbench.validate.findings.paths import bounce, starts
from regbench.validate.findings.remedies import refit, retune

CODE = "noise"


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    recipe = case.context.recipe
    if recipe and recipe.optimizer == "sgd" and _batch(case) == case.exact.rows:
        return
    sampling = case.noise * np.sqrt(case.geometry.size / case.exact.rows)
    stepping = 0.12 * case.noise + 0.004 * case.spread
    if recipe:  # steps are all that can have gone wrong, so they may have been very noisy
        stepping = 0.5 * case.spread
    yield Hypothesis(
        code=CODE,
        prior=0.7,
        leftovers=(case.fit - case.answer)[None],
        scatter=max(0.7 * sampling, 0 if case.clues.closed_form else stepping),
        gated=False,
        finding=lambda _: (
            _of_cell(case) if recipe else _of_model(case, case.distance < 3 * sampling)
        ),
    )

    for start in [] if recipe or case.clues.closed_form else starts(case):
        if (steep := bounce(case, start)) is not None:
            yield Hypothesis(
                code=CODE,
                prior=0.02 * start.prior,
                leftovers=(case.fit - case.answer)[None],
                slack=steep[None],
                frame=start.frame,
                finding=lambda _: _bouncing(case),
            )


def _bouncing(case: Case) -> Finding:
    message = (
        f"The fit is off by {case.distance:.2g} in the predictions, mostly along the steepest axes "
        "of the loss. That is step noise: the rate is too high for the largest columns. "
        f"{case.clues.training}"
    )
    return Finding(
        CODE, message.rstrip(), refit(case, "Standardise the columns, and decay the rate.")
    )


def _batch(case: Case) -> int:
    size = case.context.recipe.batch_size if case.context.recipe else "full"
    return case.exact.rows if size == "full" else min(size, case.exact.rows)


def _size(case: Case) -> str:
    size = f"by {case.distance:.2g} in the predictions"
    if (errors := case.judgement.std_errors_off) is not None and errors < 100:
        size = f"by at most {errors:.2f} standard errors in any coefficient"
    return f"The fit is off {size}, in no direction that points to a fault."


def _of_cell(case: Case) -> Finding:
    recipe = case.context.recipe
    assert recipe is not None
    message = f"{_size(case)} That is step noise: the last steps decide where the fit stops."
    if recipe.last_batch != "weighted" and (short := case.exact.rows % _batch(case)):
        message += f" The last batch, of {short} rows, also counts as much as a whole one."
    remedy = retune(case)
    if remedy.startswith("--learning-rate") and _batch(case) < case.exact.rows:
        remedy = f"--batch-size full {remedy}"  # the recipe is already the quietest at this size
    return Finding(CODE, f"{message} {case.clues.training}", remedy)


def _of_model(case: Case, other_rows: bool) -> Finding:
    rows = (
        "A correct model looks like this when it is checked on other rows than it was trained "
        "on, such as training and test rows together; then nothing is wrong with it."
    )
    steps = "step noise, which a constant learning rate and small batches leave behind"
    if case.clues.closed_form:
        remedy = "Check on the training rows alone. Or fit these rows:"
        return Finding(CODE, f"{_size(case)} {rows}", refit(case, remedy))
    story, advice = f"That is {steps}.", "Decay the rate to zero, or use the full batch:"
    if other_rows:
        story = f"{rows} Otherwise it is {steps}."
        advice = "If these are the training rows, decay the rate to zero or use the full batch:"
    return Finding(
        CODE, f"{_size(case)} {story} {case.clues.training}".rstrip(), refit(case, advice)
    )
