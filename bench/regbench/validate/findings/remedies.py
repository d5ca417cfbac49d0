"""Remedies that several rules share: Python for a user's model, options for a run's cell."""

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.judge import gaps
from regbench.validate.reading import rounding_scale

_MOST_STEPS = 2000
_WORTH_WHITENING = 1e3  # the ratio of curvatures past which standardising is not enough

_SOLVE_BACKEND = "--backend solve --dtype float64"

_KERAS = """\
import keras
import numpy as np

inputs = np.asarray(X, float).reshape(-1, {features})
targets = np.asarray(y, float).reshape(-1, {targets})
{build}
{net}.compile(keras.optimizers.SGD({rate}, momentum={momentum:.4f}), "mse")
for _ in range({steps}):  # the full batch, so there is no step noise
    {net}.train_on_batch({data})"""

_NORMALIZED = """\
scale = keras.layers.Normalization(mean={mean}, variance={variance})
dense = keras.layers.Dense({dense})
model = keras.Sequential([keras.Input(({features},)), scale, dense])"""

_SCALED_IN_FLOAT64 = """\
x_mean, y_mean = {means}
x_scale, y_scale = (np.sqrt((a**2).mean(0)) for a in (inputs - x_mean, targets - y_mean))
x_scale[x_scale == 0] = y_scale[y_scale == 0] = 1
dense = keras.layers.Dense({dense})
net = keras.Sequential([keras.Input(({features},)), dense])"""

_WRAPPER = """


def model(X):  # scaled in float64, before Keras casts
    inputs = np.asarray(X, float).reshape(-1, {features})
    return net.predict_on_batch((inputs - x_mean) / x_scale) * y_scale + y_mean"""

_PIPELINE = """\
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

model = make_pipeline(StandardScaler(), LinearRegression()).fit(X.astype(float), y)"""

_SOLVE = """\
import regbench

answer = regbench.solve(X, y{option})
model = (answer.coef, answer.intercept)"""


def refit(case: Case, advice: str) -> str:
    """A fit that will be a match, under a line of advice for the user's own code."""
    if case.context.backend:
        return retune(case) if case.context.recipe else _SOLVE_BACKEND
    if not case.clues.scikit_learn:
        return f"# {advice}\n{_retrain(case) or _solve(case)}"
    plain = case.exact.fit_intercept and case.exact.condition < 1e4
    return f"# {advice}\n{_PIPELINE if plain else _solve(case)}"


def solve_directly(case: Case, advice: str) -> str:
    return _SOLVE_BACKEND if case.context.backend else f"# {advice}\n{_solve(case)}"


def retune(case: Case) -> str:
    """The options that give the tuner a recipe which it can bring to a match."""
    recipe, options = case.context.recipe, []
    assert recipe is not None
    if case.geometry.standard.condition > _WORTH_WHITENING and recipe.scaling != "whiten":
        options.append("--scaling whiten")
    elif recipe.scaling in ("none", "features"):
        options.append("--scaling standard")
    if recipe.schedule != "linear":
        options.append("--schedule linear")
    if recipe.last_batch != "weighted" and recipe.batch_size != "full":
        options.append("--last-batch weighted")
    return " ".join([*options, "--learning-rate auto", "--epochs auto"])


def _solve(case: Case) -> str:
    return _SOLVE.format(option="" if case.exact.fit_intercept else ", fit_intercept=False")


def _retrain(case: Case) -> str | None:
    """Keras code, unless float32 steps on standardised columns cannot get there."""
    exact, frame = case.exact, case.geometry.standard
    if not exact.rank:
        return None
    features, targets, centred = len(exact.features), len(exact.targets), exact.fit_intercept

    def needed(sizes: np.ndarray) -> float:
        """The factor by which errors of these sizes must fall to be a match."""
        return float(gaps(exact, sizes * np.sqrt(exact.rows)).max() / case.context.tolerance)

    # At rate 1/L and momentum ρ², with ρ = 1 − √(μ/L), the flattest axis is critically damped:
    # its error after t steps is (1 + t(1 − ρ))·ρᵗ of the first, and no axis is slower.
    y_rms, rho = np.hypot(exact.y_mean, exact.y_sd), 1 - frame.condition**-0.5
    t = np.arange(10, _MOST_STEPS, 10)
    enough = t[(1 + t * (1 - rho)) * rho**t * needed(y_rms) < 0.01]
    if not len(enough) or needed(1e-6 * exact.spread / np.sqrt(exact.rows)) > 1:
        return None
    # Normalization works in float32, and takes a standard deviation as at least 1e-7.
    inside = (
        needed(5e-7 * rounding_scale(exact, exact.coef)) < 1 and case.geometry.scale.min() > 1e-6
    )
    dense = f'{targets}, kernel_initializer="zeros"{"" if centred else ", use_bias=False"}'
    build = (_NORMALIZED if inside else _SCALED_IN_FLOAT64).format(
        features=features,
        dense=dense,
        mean="inputs.mean(0)" if centred else "0 * inputs[0]",
        variance="inputs.var(0)" if centred else "(inputs**2).mean(0)",
        means="inputs.mean(0), targets.mean(0)" if centred else "0, 0",
    )
    code = _KERAS.format(
        features=features,
        targets=targets,
        build=build,
        net="model" if inside else "net",
        rate=float(f"{targets / (2 * frame.curvatures[0]):.3g}"),  # Keras refuses an int
        momentum=rho**2,
        steps=enough[0],
        data="inputs, targets"
        if inside
        else "(inputs - x_mean) / x_scale, (targets - y_mean) / y_scale",
    )
    return code if inside else code + _WRAPPER.format(features=features)
