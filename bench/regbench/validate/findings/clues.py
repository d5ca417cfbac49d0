"""What a recipe or a model object gives away. Clues narrow the causes; they never prove one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from regbench_backends.recipe import Recipe, ScalingKind

_OF_TRAINING = frozenset({"diverged", "not-converged", "broadcast-loss"})
_OF_OBJECTIVE = frozenset({"regularized", "other-loss", "broadcast-loss"})
_OF_WIRING = frozenset(
    {"no-intercept", "held-out-tail", "scaling-mismatch", "unused-columns", "column-order"}
)
_LEAST_SQUARES_BACKENDS = ("sklearn", "statsmodels")
_PLAIN_MODELS: dict[tuple[str, ...], ScalingKind] = {
    ("Dense",): "none",
    ("Normalization", "Dense"): "features",
}
_STEADY_OPTIMIZERS = ("SGD", "Adam", "AdamW", "RMSprop")  # their steps do not shrink with time


@dataclass(frozen=True, kw_only=True)
class Clues:
    ruled_out: frozenset[str] = frozenset()
    suspected: Mapping[str, str] = field(default_factory=dict)  # code → what points to it
    closed_form: bool = False  # no steps were taken, so there is no step noise
    scikit_learn: bool = False
    optimizer: str | None = None
    scaling: ScalingKind | None = None  # of what the trained weights saw
    time: float = 0.0  # the sum of the rates over the steps was at least this
    training: str = ""  # a sentence on the optimizer, its rate and its steps
    dtype: str | None = None


def of_cell(backend: str, recipe: Recipe | None, dtype: str | None) -> Clues:
    """The harness wires a cell itself, so only the numerics or a stranger's code can be wrong."""
    if recipe is None and backend in _LEAST_SQUARES_BACKENDS:
        ruled_out = _OF_TRAINING | _OF_OBJECTIVE | _OF_WIRING | {"noise"}
        return Clues(ruled_out=ruled_out, closed_form=True, dtype=dtype)
    if recipe is None:
        return Clues(ruled_out=_OF_WIRING - {"no-intercept"}, dtype=dtype)
    ruled_out = _OF_OBJECTIVE | _OF_WIRING | {"truncated"}
    if recipe.scaling in ("standard", "whiten"):  # scaled in float64, before the cast
        ruled_out |= {"precision"}
    rate = f" at rate {recipe.learning_rate:.3g}" if recipe.learning_rate else ""
    training = f"The recipe is {recipe.optimizer}{rate}, for up to {recipe.epochs} epochs."
    return Clues(
        ruled_out=ruled_out,
        optimizer=recipe.optimizer,
        scaling=recipe.scaling or "standard",
        training=training,
        dtype=dtype,
    )


def of_model(model: Any) -> Clues:
    if is_keras(model):
        return _of_keras(model)
    if type(model).__module__.startswith("sklearn."):
        return _of_estimator(model.steps[-1][1] if hasattr(model, "steps") else model)
    return Clues()


def is_keras(model: object) -> bool:
    return hasattr(model, "layers") and hasattr(model, "predict_on_batch")


def _of_estimator(estimator: Any) -> Clues:
    name, suspected = type(estimator).__name__, {}
    if getattr(estimator, "fit_intercept", True) is False:
        suspected["no-intercept"] = f"{name} has fit_intercept=False."
    if name == "LinearRegression":
        ruled_out = _OF_TRAINING | _OF_OBJECTIVE
        single = (
            getattr(estimator, "coef_", None) is not None and estimator.coef_.dtype == "float32"
        )
        return Clues(
            ruled_out=ruled_out,
            suspected=suspected,
            closed_form=True,
            scikit_learn=True,
            dtype="float32" if single else None,
        )
    if name.startswith(("Ridge", "Lasso", "ElasticNet")):
        suspected["regularized"] = f"The estimator is {name}."
        return Clues(ruled_out=_OF_TRAINING, suspected=suspected, scikit_learn=True)
    return Clues(suspected=suspected, scikit_learn=True)


def _of_keras(model: Any) -> Clues:
    layers = [layer for layer in _leaves(model) if type(layer).__name__ != "InputLayer"]
    dense = [layer for layer in layers if hasattr(layer, "use_bias")]
    ruled_out, suspected = {"truncated"}, {}
    if dense and not any(layer.use_bias for layer in dense):
        suspected["no-intercept"] = "The model has use_bias=False."
    elif dense and dense[-1].use_bias:
        ruled_out.add("no-intercept")
    for layer in layers:
        activation = getattr(getattr(layer, "activation", None), "__name__", "linear")
        if activation != "linear":
            suspected["not-linear"] = f"Layer {layer.name!r} has the activation {activation}."
        if penalty := _penalty(layer):
            suspected["regularized"] = f"Layer {layer.name!r} has {penalty}."
    dtypes = {str(layer.compute_dtype) for layer in layers}
    clues = Clues(
        ruled_out=frozenset(ruled_out),
        suspected=suspected,
        scaling=_PLAIN_MODELS.get(tuple(type(layer).__name__ for layer in layers)),
        dtype=next((name for name in ("bfloat16", "float16", "float32") if name in dtypes), None),
    )
    # What `compile` was given counts only if that optimizer did the training.
    steps = int(getattr(getattr(model, "optimizer", None), "iterations", 0))
    return _with_training(clues, model, steps) if steps else clues


def _with_training(clues: Clues, model: Any, steps: int) -> Clues:
    ruled_out, suspected = set(clues.ruled_out), dict(clues.suspected)
    name, rate = type(model.optimizer).__name__, float(model.optimizer.learning_rate)
    if decay := getattr(model.optimizer, "weight_decay", None):
        suspected["regularized"] = f"{name} has weight_decay={decay:g}."
    if loss := _built_in_loss(getattr(model, "loss", None)):
        ruled_out.add("broadcast-loss")  # Keras' own losses line the shapes up
        if clues.scaling and "regularized" not in suspected:
            ruled_out.add("regularized")
        if loss in ("mse", "meansquarederror"):
            ruled_out.add("other-loss")
        else:
            suspected["other-loss"] = f"The model was compiled with the loss {loss}."
    return replace(
        clues,
        ruled_out=frozenset(ruled_out),
        suspected=suspected,
        optimizer="sgd" if name == "SGD" else None,
        time=rate * steps if clues.scaling and name in _STEADY_OPTIMIZERS else 0.0,
        training=f"{name} took {steps:,} steps, ending at rate {rate:.3g}.",
    )


def _leaves(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _leaves(layer) if hasattr(layer, "layers") else [layer]


def _penalty(layer: Any) -> str:
    for part in ("kernel", "bias", "activity"):
        if (regularizer := getattr(layer, f"{part}_regularizer", None)) is not None:
            return f"the {part}_regularizer {type(regularizer).__name__}"
    noisy = type(layer).__name__ in ("Dropout", "GaussianDropout", "GaussianNoise")
    return f"{type(layer).__name__} in training" if noisy else ""


def _built_in_loss(loss: Any) -> str:
    if not isinstance(loss, str):
        if not getattr(loss, "__module__", "").startswith("keras."):
            return ""
        loss = getattr(loss, "__name__", type(loss).__name__)
    return str(loss).lower().replace("_", "")
