"""Training that stopped on its way: a point on the path of gradient descent, or of Adam."""

from collections.abc import Iterator

import numpy as np

from regbench.findings.finding import Finding
from regbench.findings.hypothesis import Hypothesis, along_curve
from regbench.findings.judged_fit import JudgedFit
from regbench.findings.paths import Start, adam_paths, bounce, starts
from regbench.findings.remedies import refit, standardise_first
from regbench_backends.recipe import Recipe
from regbench_core.arrays import Array
from regbench_core.text import about, sentences

CODE, CAUSE = "not-converged", "too little training"
_PRIOR, _TIMED_ODDS = 0.05, 6
_MOST_STEPS = 1e7


def hypotheses(judged: JudgedFit) -> Iterator[Hypothesis]:
    training, recipe = judged.clues.training, judged.context.recipe
    follows_gradient = recipe.optimizer == "sgd" if recipe else _known_time(judged) > 0
    for start in starts(judged):
        if training and training.time and judged.units and training.time > _ample(judged, start):
            continue
        yield from _descent(judged, start)
        if not follows_gradient:
            yield from _adam(judged, start)
        yield from _swing(judged, start)
        yield from _out_of_reach(judged, start)


def _prior(judged: JudgedFit, *, timed: bool) -> float:
    """A path is better evidence where it is known how far along it the fit must be."""
    return _PRIOR * (_TIMED_ODDS if timed or judged.context.recipe else 1)


def _ample(judged: JudgedFit, start: Start) -> float:
    """A sum of rates that is enough for the flattest axis, whatever the optimizer and the loss."""
    frame, training = start.frame, judged.clues.training
    farthest = 1 + np.abs(frame.weights_of(judged.answer - start.point)).max()
    if training and training.bounded:
        return float(10 * farthest * frame.condition)
    flattest = min(1, frame.curvatures[-1]) / len(judged.exact.targets)
    return float(12 / flattest * (1 if _known_time(judged) else max(1, judged.y_rms)))


def _known_time(judged: JudgedFit) -> float:
    """The least sum of rates, where the model's steps were those of plain gradient descent."""
    training = judged.clues.training
    return (
        training.time
        if training and judged.units and training.squared and not training.bounded
        else 0.0
    )


def _descent(judged: JudgedFit, start: Start) -> Iterator[Hypothesis]:
    """After time t = Σ rate, the error along an axis of curvature λ is exp(−2λt) of the first."""
    frame, targets = start.frame, len(judged.exact.targets)
    speeds, way = 2 * frame.curvatures / targets, (judged.answer - start.point) @ frame.axes

    def curve(times: Array) -> Array:
        return np.asarray(judged.answer - (np.exp(-np.outer(times, speeds)) * way) @ frame.axes.T)

    low, high = 1e-3 / speeds[0], min(12 / speeds[-1], _MOST_STEPS / speeds[0])
    if known := _known_time(judged):
        low, high = known / 1.5, max(high, 3 * known)
    times, weights, leftovers = along_curve(judged, curve, *(_recipe_times(judged) or (low, high)))
    leftovers = leftovers @ frame.axes
    remaining = np.exp(-2 * np.outer(times, speeds))

    def finding(best: int) -> Finding:
        errors = np.abs((judged.fit - judged.answer) @ frame.axes)
        flat = speeds * times[best] < np.log(max(np.linalg.norm(way) / judged.distance, 1)) + 2
        share = np.sum(errors[flat] ** 2) / judged.distance**2
        evidence = _covered(judged, start)
        if not flat.all():
            evidence = sentences(
                "The weights that learn slowest are still far from their best values, and account "
                f"for {share:.0%} of the difference.",
                share < 0.75 and "The rest looks like step noise.",
            )
        # The time still needed is known only where the rate is, and the fit agrees with it.
        training = judged.clues.training
        if known and training and training.rate == training.peak_rate and times[best] < 2 * known:
            more = np.log(np.maximum(2 * errors / judged.allowed, 1)) / speeds
            factor = about(1 + more.max() / known)
            evidence += f" At this learning rate, it needs about {factor} times as many steps."
        return _finding(judged, start, evidence)

    # Other optimizers, and stacked layers, wander from this path.
    variants = [(0.5 * prior, variance, 0.0) for prior, variance in start.variances]
    for prior, variance, wander in [*variants, (0.1, start.variances[-1][1], 0.5)]:
        yield Hypothesis(
            code=CODE,
            prior=_prior(judged, timed=known > 0) * start.prior * prior,
            leftovers=leftovers,
            along_frame=True,
            weights=weights,
            slack=remaining * (variance * start.scatter + (1 - remaining) * (wander * way) ** 2),
            frame=frame,
            finding=finding,
        )
    if (steep := bounce(judged, start)) is not None:
        # Non-convergence must still be a real part of the error.
        large = np.flatnonzero(remaining @ way**2 > 0.25 * judged.distance**2)
        doubt = start.variances[-1][1] * start.scatter + (1 - remaining) * (0.5 * way) ** 2
        yield Hypothesis(
            code=CODE,
            prior=_prior(judged, timed=known > 0) * start.prior * 0.6,
            leftovers=leftovers[large],
            along_frame=True,
            weights=weights[large],
            slack=(remaining * doubt + 0.5 * steep)[large],
            frame=frame,
            finding=lambda best: finding(large[best]),
        )


def _recipe_times(judged: JudgedFit) -> tuple[float, float] | None:
    recipe = judged.context.recipe
    if not (recipe and recipe.optimizer == "sgd" and recipe.learning_rate and recipe.epochs):
        return None
    if judged.optimum:  # the clock is known for least squares alone
        return None
    time = recipe.learning_rate * _steps(judged, recipe) / (1 - recipe.momentum)
    time *= (0.5 if recipe.schedule == "linear" else 1) * (0.5 if recipe.loss == "half-mse" else 1)
    # Early stopping cuts the time short, and momentum can swing for longer than it suggests.
    return time / (recipe.epochs + 1 if recipe.patience or recipe.momentum else 1.5), 1.5 * time


def _steps(judged: JudgedFit, recipe: Recipe) -> int:
    batches = 1 if recipe.batch_size == "full" else -(-judged.exact.rows // recipe.batch_size)
    return (recipe.epochs or 0) * batches


def _swing(judged: JudgedFit, start: Start) -> Iterator[Hypothesis]:
    """With momentum β the fit swings about the answer, and the swing falls by √β a step at best."""
    if (recipe := judged.context.recipe) is None:
        return
    momentum = recipe.beta_1 if recipe.optimizer == "adam" else recipe.momentum
    way = (judged.answer - start.point) @ start.frame.axes
    squares = momentum ** _steps(judged, recipe) * (way**2 + start.variances[0][1] * start.scatter)
    evidence = f"With momentum {momentum:g}, the fit is still swinging about the exact answer."
    yield Hypothesis(
        code=CODE,
        prior=_prior(judged, timed=True),
        leftovers=np.tile(judged.fit - judged.answer, (3, 1)),
        slack=np.outer([0.1, 1, 10], squares),
        frame=start.frame,
        finding=lambda _: _finding(judged, start, evidence),
    )


def _out_of_reach(judged: JudgedFit, start: Start) -> Iterator[Hypothesis]:
    """Adam moves a weight by about the rate in a step, so its steps may simply be too few."""
    training, recipe = judged.clues.training, judged.context.recipe
    time = training.time if training and judged.units else 0.0
    if recipe and recipe.learning_rate:
        time = recipe.learning_rate * _steps(judged, recipe) / (1 + (recipe.schedule == "linear"))
    if not (training and training.optimizer in ("Adam", "AdamW") and time):
        return
    reach = 1.1 * time + np.sqrt(6 * start.variances[-1][1]) * start.drawn
    wanted, found = np.abs(start.frame.weights_of(judged.answer, judged.fit))
    if (found <= reach).all() and (wanted > reach).any():
        evidence = (
            f"{training.optimizer} moves a weight by at most about the learning rate in each "
            f"step, which comes to {time:.3g} in all, and one weight has "
            f"{wanted.max():.3g} to go from zero."
        )
        # Under a loss with a bounded slope, the weight keeps nearly full speed all the way.
        at_speed = judged.exact.objective.loss != "mse" and found[wanted.argmax()] > 0.7 * time
        yield Hypothesis(
            code=CODE,
            prior=2000 if at_speed else 20,
            leftovers=(judged.fit - judged.answer)[None],
            scatter=10 * judged.distance,
            gated=False,
            finding=lambda _: _finding(judged, start, evidence),
        )


def _adam(judged: JudgedFit, start: Start) -> Iterator[Hypothesis]:
    way = (judged.answer - start.point) / start.unit
    if not way.any():
        return
    frame = start.frame
    times, covered, variance = adam_paths(start, way, (judged.fit - start.point) / start.unit)
    covered, variance = start.unit * covered, start.unit**2 * variance
    mean = covered - start.unit * way @ frame.axes
    # The imitation is best at both ends of the path.
    doubt = np.minimum(np.abs(mean), 2 * np.abs(covered)) ** 2
    slack = 2 * variance + 0.02 * doubt + 0.003 * doubt.mean(1)[:, None]
    training, evidence = judged.clues.training, _covered(judged, start)
    # The imitation's clock is rough, so a known time favours those near it and bars few.
    known, times = training.time if training else 0.0, np.resize(times, len(mean))
    late, near = times > known / 10, (times > known / 3) & (times < 3 * known)
    weights = 1 / len(times) + _TIMED_ODDS * near / max(near.sum(), 1)
    if not late.any():
        return
    if (
        training
        and training.optimizer in ("Adam", "AdamW")
        and (judged.units or judged.context.recipe)
    ):
        farthest = np.abs(frame.weights_of(way)).max()
        evidence += (
            f" {training.optimizer} moves a weight by at most about the learning rate in each "
            f"step, and one weight has {farthest:.3g} to go from zero."
        )
    yield Hypothesis(
        code=CODE,
        prior=_prior(judged, timed=False) * start.prior * 0.4,
        weights=weights[late],
        leftovers=(judged.fit - judged.answer) @ frame.axes - mean[late],
        along_frame=True,
        slack=slack[late],
        frame=frame,
        finding=lambda _: _finding(judged, start, evidence),
    )


def _covered(judged: JudgedFit, start: Start) -> str:
    way = float(np.linalg.norm(judged.answer - start.point)) or judged.distance
    covered = np.floor(100 * (1 - judged.distance / way))
    if covered < 2:
        return "The predictions are no better than an untrained model's."
    if start.frame.condition > 30:
        return "The weights that learn slowest are still far from their best values."
    return f"The fit has come {covered:.0f}% of the way from an untrained model to the exact one."


def _finding(judged: JudgedFit, start: Start, evidence: str) -> Finding:
    known = bool(judged.clues.training)
    opening = "Training stopped too early." if known else "The fit looks like unfinished training."
    condition, standard = start.frame.condition, judged.geometry.standard.condition
    slowness, advice = "", "Train for more epochs, or at a higher learning rate."
    if condition > 30 * standard:
        subject = (
            "On these columns" if judged.units or judged.context.recipe else "On unscaled columns"
        )
        slowness = (
            f"{subject}, the loss is {about(condition)} times as steep in one direction as in "
            f"another, which makes training slow. Standardising them brings that to "
            f"{about(standard)}."
        )
        advice = standardise_first(judged, "train until the loss stops falling")
    elif condition > 1e3:
        slowness = (
            f"The columns are so correlated that the loss is {about(condition)} times as steep in "
            "one direction as in another, which makes training slow."
        )
        advice = "Train for longer, with momentum, or whiten the columns."
    return Finding(
        CODE, sentences(opening, evidence, slowness, judged.training), refit(judged, advice)
    )
