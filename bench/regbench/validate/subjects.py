"""One way to call every kind of model."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from regbench.validate.findings.clues import is_keras
from regbench.validate.judge import Line
from regbench_backends.errors import UsageError
from regbench_backends.protocol import Array

_BATCH_VALUES = 2**22


def is_pair(model: object) -> bool:
    return isinstance(model, tuple | list) and len(model) == 2


def line_of_pair(pair: Any, features: int, targets: int) -> Line:
    """Takes scikit-learn's shapes, and Keras' where the two cannot be confused."""
    try:
        coef, intercept = (np.asarray(part, np.float64) for part in pair)
    except (TypeError, ValueError):
        raise UsageError("a model given as a pair must be two arrays: (coef, intercept)") from None
    if coef.shape == (features, targets) and features != targets:
        coef = coef.T
    flat = coef.ndim < 2 and coef.size == features * targets and 1 in (features, targets)
    if coef.shape != (targets, features) and not flat:
        raise UsageError(
            f"coef has shape {coef.shape}, but there are {targets} targets × {features} features"
        )
    if intercept.size not in (1, targets):
        raise UsageError(f"intercept has {intercept.size} values, but there are {targets} targets")
    return Line(coef.reshape(targets, features), np.zeros(targets) + intercept.ravel())


def predictor(model: Any, targets: int) -> Callable[[Any], Array]:
    """A function from what the model takes to float64 rows × targets."""
    if is_keras(model):
        call: Callable[[Any], Any] = _in_batches(model)
    elif hasattr(model, "predict"):
        call = model.predict
    elif callable(model):
        call = model
    else:
        raise UsageError(
            "the model must be a Keras model, have a predict method, be a function of X, or be a "
            f"(coef, intercept) pair, not {type(model).__name__}"
        )

    def predict(X: Any) -> Array:
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                output = call(X)
        except Exception as error:
            shape = " × ".join(map(str, np.shape(X)))
            raise UsageError(
                f"the model cannot predict from {shape} values: {gist(error)}"
            ) from error
        return _matrix(output, len(X), targets)

    return predict


def gist(error: Exception) -> str:
    """The telling line of a framework's error. Keras sets it in bold, inside its own."""
    text = str(error).rpartition("\x1b[1m")[2].partition("\x1b[0m")[0].strip()
    return text.splitlines()[0][:300] if text else type(error).__name__


def _in_batches(model: Any) -> Callable[[Any], Any]:
    def call(X: Any) -> Any:
        declared = getattr(model, "input", None)
        if isinstance(declared, dict) and hasattr(X, "columns"):
            return model.predict({name: X[name].to_numpy() for name in declared}, 4096, verbose=0)
        inputs = np.asarray(X)
        if inputs.dtype.kind != "f":
            inputs = inputs.astype(np.float64)
        if len(getattr(declared, "shape", ())) == 1 and inputs.size == len(inputs):
            inputs = inputs.ravel()
        elif inputs.ndim == 1:
            inputs = inputs[:, None]
        # Calling the model, unlike `predict`, prints nothing and compiles nothing.
        batches = np.array_split(inputs, 1 + inputs.size // _BATCH_VALUES)
        return np.concatenate(
            [_matrix(model(batch, training=False), len(batch)) for batch in batches]
        )

    return call


def _is_column(first: Any, rows: int, parts: int) -> bool:
    """Whether a list holds one array for each output, rather than one entry for each row."""
    return np.shape(first)[:1] == (rows,) and (parts != rows or np.ndim(first) > 1)


def _matrix(output: Any, rows: int, targets: int | None = None) -> Array:
    if isinstance(output, dict):
        output = list(output.values())
    if isinstance(output, list | tuple) and output and _is_column(output[0], rows, len(output)):
        output = np.column_stack([np.asarray(part) for part in output])
    try:
        values = np.asarray(
            output.detach().cpu() if hasattr(output, "detach") else output, np.float64
        )
    except (TypeError, ValueError):
        raise UsageError(f"the model returned {type(output).__name__}, not numbers") from None
    if values.shape[:1] != (rows,) or values.size != rows * (targets or values.size // rows):
        raise UsageError(
            f"the model returned shape {values.shape} for {rows} rows; y has {targets or 1} "
            f"column{'s' * ((targets or 1) > 1)}"
        )
    return values.reshape(rows, -1)
