"""Where training may have started, and the way that Adam goes from there."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from regbench.findings.geometry import Frame
from regbench.findings.judged_fit import JudgedFit
from regbench_core.arrays import Array

_DRAWS = 6  # of the initial weights
_STEPS = 200  # of the simulation, each longer than the last
_MEMORIES = np.array([1.0, 4.0, 16.0])  # how many times Adam's v is forgotten during training


@dataclass(frozen=True)
class Start:
    """The units that a model was trained in."""

    name: str
    prior: float
    frame: Frame
    point: Array  # where weights of zero are
    unit: float  # of the scaled target
    variances: tuple[tuple[float, float], ...]  # of an initial weight, each after its prior
    bias: bool  # the last weight is one, and starts at 0

    @property
    def drawn(self) -> Array:
        """1 for each weight that starts at random."""
        count = self.frame.design.shape[1]
        return np.where(np.arange(count) < count - self.bias, 1.0, 0.0)

    @cached_property
    def scatter(self) -> Array:
        """The variance along each axis that initial weights of variance 1 give."""
        along = self.frame.turned**2 @ self.drawn
        return np.asarray(self.unit**2 * np.minimum(along, self.frame.curvatures))


def bounce(judged: JudgedFit, start: Start) -> Array | None:
    """Variances of the step noise that a stiff loss leaves, which can be as large as any error.

    A rate that makes headway along the flat axes throws the fit about along the steep ones. That
    shows only where there are enough axes between the two to be seen at rest.
    """
    frame = start.frame
    if frame.condition < 1e3 or judged.geometry.size < 4 or judged.distance > 3 * judged.spread:
        return None
    shares = np.sqrt(frame.curvatures)
    return np.asarray(judged.distance**2 * shares / shares.sum())


def starts(judged: JudgedFit) -> list[Start]:
    geometry, recipe = judged.geometry, judged.context.recipe
    glorot = 2 / (len(judged.exact.features) + len(judged.exact.targets))
    inits = {"zeros": (0.3, 0.0), "normal": (0.1, 1.0), "glorot": (0.6, glorot)}
    variances = ((1.0, inits[recipe.init][1]),) if recipe else tuple(inits.values())
    zero = np.zeros(geometry.size)
    mean = judged.y_mean * geometry.constant * geometry.lead
    start = partial(Start, variances=variances, bias=judged.exact.fit_intercept)
    # A recipe divides y by its spread under squared error alone.
    unit = judged.spread if not recipe or recipe.objective.loss == "mse" else 1.0
    features = start("standardised", 0.35, geometry.standard, zero, 1.0)
    standard = start("standardised", 0.05, geometry.standard, mean, unit)
    if judged.clues.standardises and not judged.units:
        return [features]
    if judged.clues.scaling == "whiten":
        return [start("whitened", 1.0, geometry.white, mean, unit)]
    if units := judged.units:
        frame = geometry.frame(units.shift, units.scale)
        return [start("scaled" if np.ndim(units.scale) else "raw", 1.0, frame, zero, 1.0)]
    if judged.clues.scaling == "none":
        return [start("raw", 0.55, geometry.raw, zero, 1.0)]
    if judged.clues.scaling:
        return [features if judged.clues.scaling == "features" else standard]
    raw, min_max = geometry.frames((0.0, 1.0), (judged.sample.x_low, judged.sample.x_range))
    return [
        start("raw", 0.55, raw, zero, 1.0),
        features,
        standard,
        start("min-max scaled", 0.05, min_max, zero, 1.0),
    ]


def adam_paths(start: Start, goal: Array, reached: Array) -> tuple[Array, Array, Array]:
    """Times (rate × steps), and the points' mean and variance over the draws of initial weights.

    Those are (variants × times) × the frame's axes. This is Adam in the limit of a small rate,
    dw/dt = −g / √v, where v is a running mean of g². Adding a bound on the curvature to the divisor
    keeps long steps stable.
    """
    frame, variances = start.frame, [variance for _, variance in start.variances]
    far, near = np.abs(frame.weights_of(goal, reached)).max(1)
    far += np.sqrt(max(variances))
    times = np.geomspace(np.clip(0.03 * near, 1e-6 * far, 3e-3 * far), 50 * far, _STEPS)
    draws = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(start.drawn))) * start.drawn
    draws = np.vstack([draws, -draws])
    # With no variance, every draw is the same.
    initial = [np.sqrt(each) * draws[: _DRAWS if each else 1] for each in variances]
    variants = initial * len(_MEMORIES)
    # In these units every number is near 1, and so within float32's range.
    unit, steepest = 2 ** np.round(np.log2([far, np.sqrt(frame.curvatures[0])]))
    path = _adam_path(frame, goal / unit, np.vstack(variants) / unit, times / unit, steepest)
    turned, means, spreads = (frame.turned.T / steepest).astype(path.dtype), [], []
    for first, last in pairwise(np.cumsum([0, *map(len, variants)])):
        points = path[:, first:last].reshape(-1, len(turned)) @ turned
        points = points.reshape(len(path), last - first, -1)
        means.append(points.mean(1))
        spreads.append(points.var(1))
    mean, variance = (np.vstack(each, dtype=np.float64) for each in (means, spreads))
    return times[::3], mean * (unit * steepest), variance * (unit * steepest) ** 2


def _adam_path(frame: Frame, goal: Array, initial: Array, times: Array, steepest: float) -> Array:
    """The weights at every third time. Each of the memories takes an equal share of `initial`."""
    dtype: type[np.floating] = np.float32 if frame.has_short_cuts else np.float64
    design = frame.design / steepest
    hessian, pull = (design.T @ design).astype(dtype), (goal / steepest @ design).astype(dtype)
    half_bound = 0.5 * np.abs(hessian).sum(1) + np.finfo(dtype).tiny
    memory = np.repeat(_MEMORIES, len(initial) // len(_MEMORIES))[:, None]
    spare = (0, -len(initial) % 8), (0, 0)  # BLAS takes rows in eights, and is slow on the rest
    memory, initial = np.pad(memory, spare, "edge"), np.pad(initial, spare, "edge")
    forgotten, weights = (1 - (times[0] / times[1]) ** memory).astype(dtype), initial.astype(dtype)
    squares, path = (weights @ hessian - pull) ** 2, []
    for number, step in enumerate(np.diff(times, prepend=0).astype(dtype)):
        gradient = weights @ hessian - pull
        squares += forgotten * (gradient**2 - squares)
        weights = weights - gradient / (np.sqrt(squares) / step + half_bound)
        if number % 3 == 0:
            path.append(weights)
    return np.array(path)
