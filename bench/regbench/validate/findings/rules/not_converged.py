"""Training that stopped on its way: a point on the path of gradient descent, or of Adam."""

from collections.abc import Iterator

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.geometry import Frame
from regbench.validate.findings.hypothesis import Hypothesis, along_curve
from regbench.validate.findings.paths import Start, adam_paths, bounce, starts
from regbench.validate.findings.remedies import refit
from regbench.validate.findings.wording import about
from regbench_backends.protocol import Array
from regbench_backends.recipe import Recipe

CODE = "not-converged"
_PRIOR = 0.3


def hypotheses(case: Case) -> Iterator[Hypothesis]:
    for start in starts(case):
        # Ample for the flattest axis, even where the steps were clipped or normalised.
        ample = (
            30 * len(case.exact.targets) * max(1, case.y_rms) / min(1, start.frame.curvatures[-1])
        )
        if case.clues.time > ample:
            continue
        yield from _descent(case, start)
        if case.clues.optimizer != "sgd":
            yield from _adam(case, start)
        yield from _swing(case, start)


def _descent(case: Case, start: Start) -> Iterator[Hypothesis]:
    """After time t = Σ rate, the error along an axis of curvature λ is exp(−2λt) of the first."""
    frame, targets = start.frame, len(case.exact.targets)
    speeds, way = 2 * frame.curvatures / targets, (case.answer - start.point) @ frame.axes

    def curve(times: Array) -> Array:
        return np.asarray(case.answer - (np.exp(-np.outer(times, speeds)) * way) @ frame.axes.T)

    low, high = _known_times(case) or (1e-3 / speeds[0], 12 / speeds[-1])
    times, weights, leftovers = along_curve(case, curve, low, high)
    remaining = np.exp(-2 * np.outer(times, speeds))

    def finding(best: int) -> Finding:
        errors = np.abs((case.fit - case.answer) @ frame.axes)
        flat = speeds * times[best] < np.log(max(np.linalg.norm(way) / case.distance, 1)) + 2
        more = np.max(
            np.log(np.maximum(2 * errors[flat] / case.allowed, 1)) / speeds[flat], initial=0
        )
        evidence = (
            f"{np.sum(errors[flat] ** 2) / case.distance**2:.0%} of the squared error lies along "
            f"the flattest {flat.sum()} of the loss's {len(flat)} axes, where descent is slowest."
        )
        if np.sum(errors[flat] ** 2) < 0.75 * case.distance**2:
            evidence += " The rest is step noise."
        if flat.all():
            covered = max(1 - case.distance / (np.linalg.norm(way) or case.distance), 0)
            evidence = (
                f"The fit is {covered:.0%} of the way from weights of zero to the exact answer."
            )
        return _finding(case, start, evidence, 1 + more / times[best])

    # Other optimizers, and stacked layers, wander from this path.
    variants = [(0.5 * prior, variance, 0.0) for prior, variance in start.variances]
    for prior, variance, wander in [*variants, (0.1, start.variances[-1][1], 0.5)]:
        yield Hypothesis(
            code=CODE,
            prior=_PRIOR * start.prior * prior,
            leftovers=leftovers,
            weights=weights,
            slack=remaining * (variance * start.scatter + (1 - remaining) * (wander * way) ** 2),
            frame=frame,
            finding=finding,
        )
    if (steep := bounce(case, start)) is not None:
        # Non-convergence must still be a real part of the error.
        large = np.flatnonzero(remaining @ way**2 > 0.25 * case.distance**2)
        doubt = start.variances[-1][1] * start.scatter + (1 - remaining) * (0.5 * way) ** 2
        yield Hypothesis(
            code=CODE,
            prior=_PRIOR * start.prior * 0.2,
            leftovers=leftovers[large],
            weights=weights[large],
            slack=(remaining * doubt + 0.5 * steep)[large],
            frame=frame,
            finding=lambda best: finding(large[best]),
        )


def _known_times(case: Case) -> tuple[float, float] | None:
    recipe = case.context.recipe
    if not (recipe and recipe.optimizer == "sgd" and recipe.learning_rate and recipe.epochs):
        return None
    time = recipe.learning_rate * _steps(case, recipe) / (1 - recipe.momentum)
    time *= (0.5 if recipe.schedule == "linear" else 1) * (0.5 if recipe.loss == "half-mse" else 1)
    # Early stopping cuts the time short, and momentum can swing for longer than it suggests.
    return time / (recipe.epochs + 1 if recipe.patience or recipe.momentum else 1.5), 1.5 * time


def _steps(case: Case, recipe: Recipe) -> int:
    batches = 1 if recipe.batch_size == "full" else -(-case.exact.rows // recipe.batch_size)
    return (recipe.epochs or 0) * batches


def _swing(case: Case, start: Start) -> Iterator[Hypothesis]:
    """With momentum β the fit swings about the answer, and the swing falls by √β a step at best."""
    if (recipe := case.context.recipe) is None:
        return
    momentum = recipe.beta_1 if recipe.optimizer == "adam" else recipe.momentum
    way = (case.answer - start.point) @ start.frame.axes
    squares = momentum ** _steps(case, recipe) * (way**2 + start.variances[0][1] * start.scatter)
    evidence = f"With momentum {momentum:g}, the fit is still swinging about the exact answer."
    yield Hypothesis(
        code=CODE,
        prior=_PRIOR,
        leftovers=np.tile(case.fit - case.answer, (3, 1)),
        slack=np.outer([0.1, 1, 10], squares),
        frame=start.frame,
        finding=lambda _: _finding(case, start, evidence, None),
    )


def _adam(case: Case, start: Start) -> Iterator[Hypothesis]:
    way = (case.answer - start.point) / start.unit
    if not way.any():
        return
    frame = start.frame
    times, paths = adam_paths(start, way, (case.fit - start.point) / start.unit)
    errors = start.unit * (paths - way) @ frame.axes  # variants × times × initial weights × axes
    mean = errors.mean(2).reshape(-1, len(way))
    # The imitation is best at both ends of the path.
    covered = mean + start.unit * way @ frame.axes
    doubt = np.minimum(np.abs(mean), 2 * np.abs(covered)) ** 2
    slack = 2 * errors.var(2).reshape(mean.shape) + 0.02 * doubt + 0.003 * doubt.mean(1)[:, None]
    farthest = np.abs(np.linalg.lstsq(frame.design, way)[0]).max()

    def finding(best: int) -> Finding:
        time = times[best % len(times)]
        evidence = (
            "The fit lies on the path that Adam would take. It moves a weight by at most about "
            f"the rate in each step, and one has {farthest:.3g} to go from zero."
        )
        variant = np.linalg.norm(errors[best // len(times)], axis=2).max(1)
        arrived = times[variant < case.allowed]
        return _finding(
            case, start, evidence, max(arrived[0] / time, 1.5) if len(arrived) else None
        )

    yield Hypothesis(
        code=CODE,
        prior=_PRIOR * start.prior * 0.4,
        leftovers=case.fit - case.answer - mean @ frame.axes.T,
        slack=slack,
        frame=frame,
        finding=finding,
    )


def _finding(case: Case, start: Start, evidence: str, factor: float | None) -> Finding:
    def steps(frame: Frame) -> str:
        """At rate 1 / λmax, the flattest axis loses a factor e in λmax / λmin steps."""
        return about(np.ceil(frame.condition * np.log(max(case.y_rms / case.allowed, np.e))))

    standard = case.geometry.standard
    cure = "More steps or a higher rate is the cure"
    if factor is not None:
        cure += f": about {about(factor)} times the steps, at this rate"
    if start.frame.condition > 30 * standard.condition:
        cure = (
            f"Scaling is the cure: at its best rate, plain SGD needs about {steps(start.frame)} "
            f"steps on {start.name} columns, and {steps(standard)} on standardised ones"
        )
    elif start.frame.condition > 1e3:
        cure = (
            f"The columns are so correlated that plain SGD needs about {steps(start.frame)} steps "
            "at its best rate; momentum or whitening is the cure"
        )
    message = f"Training stopped short. {evidence} {cure}. {case.clues.training}".rstrip()
    return Finding(CODE, message, refit(case, "Standardise the columns, and train to the end."))
