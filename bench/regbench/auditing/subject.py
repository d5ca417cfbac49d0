"""Calling the function that is audited, and reading the weights that it returns."""

import inspect
import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from regbench.auditing.seeding import seeded
from regbench.exact.tables import on_host
from regbench.models.calling import clues_of, predictor
from regbench.models.kinds.weights import as_pair, line_of
from regbench_core.arrays import Array
from regbench_core.errors import UsageError
from regbench_core.text import quoted

Train = Callable[[Any, Any, int], Any]
MOST_CALLS = 60
HALF = ("float16", "bfloat16")
_REACH = 2.0**40  # so far out, a prediction is the coefficient alone


class CallFailed(Exception):
    """The function raised, or returned no model. The cause is the error itself."""


class OutOfCalls(Exception):
    pass


@dataclass(frozen=True)
class Returned:
    weights: Array  # the coefficients, then the bias
    dtype: str | None  # where the model says that it is coarser than float64
    has_bias: bool | None  # None where only its predictions can be seen
    is_raw: bool = False  # its variables were read, which leaves out any layer that scales


class Subject:
    def __init__(self, train: Train, progress: Callable[[str, int], None]) -> None:
        try:
            inspect.signature(train).bind("X", "y", "epochs")
        except TypeError:
            raise UsageError(
                f"{name_of(train) if callable(train) else quoted(str(train))} cannot be called as "
                "train(X, y, epochs). "
                "If it takes other arguments, give them defaults, or wrap it: "
                "lambda X, y, epochs: fit(X, y, epochs=epochs, rate=0.01)"
            ) from None
        except ValueError:  # a built-in has no signature to check
            pass
        self.train, self.name, self._progress = train, name_of(train), progress
        self.calls, self.dtype, self.pinned = 0, "float64", False

    def __call__(self, X: Array, y: Array, epochs: int) -> Returned:
        if self.calls >= MOST_CALLS:
            raise OutOfCalls
        self.calls += 1
        self._progress(self.name, self.calls)
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")
        with (
            seeded(pinned=self.pinned),
            redirect_stdout(printed),
            redirect_stderr(printed),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            try:
                model = self.train(X.astype(self.dtype), y.astype(self.dtype), epochs)
                return read_weights(model, X.shape[1], self.dtype)
            except (Exception, SystemExit) as error:
                raise CallFailed from error


def name_of(train: object) -> str:
    return str(getattr(getattr(train, "func", train), "__name__", type(train).__name__))


def read_weights(model: Any, features: int, dtype: str) -> Returned:
    if model is None:
        raise UsageError(
            "it returned None: end it with `return model`, or `return coef, intercept`"
        )
    if pair := as_pair(model):
        line = line_of(pair, (1, features), None, None)
        return Returned(np.append(line.coef, line.intercept), pair.dtype, pair.has_intercept)
    clues, predict = clues_of(model), predictor(model, 1)
    has_bias = "no-intercept" in clues.ruled_out or (
        False if "no-intercept" in clues.suspected else None
    )
    if clues.dtype in HALF and (variables := _variables(model, features)) is not None:
        return Returned(variables, clues.dtype, has_bias, is_raw=True)
    far, nearby = _REACH * np.eye(features), np.linspace(-0.75, 1.25, features)
    rows = np.vstack([far, -far, np.zeros(features), nearby, -nearby]).astype(dtype)
    predictions = predict(rows)[:, 0]
    ahead, behind, bias, near = np.split(predictions, [features, 2 * features, 2 * features + 1])
    coef = (ahead - behind) / (2 * _REACH)
    size = np.abs(coef).sum() + np.abs(predictions[-3:]).max()
    if (np.abs(near - bias - np.array([1, -1]) * (coef @ nearby)) > 0.02 * size).any():
        raise UsageError("its model is not linear in X. Remove any activation and added features")
    is_single = bool((predictions.astype(np.float32) == predictions).all() and predictions.any())
    return Returned(
        np.append(coef, bias), clues.dtype or ("float32" if is_single else None), has_bias
    )


def _variables(model: Any, features: int) -> Array | None:
    """Predictions in half precision would round the weights, which are kept in float32."""
    with suppress(Exception):
        held = (
            model.trainable_weights if hasattr(model, "trainable_weights") else model.parameters()
        )
        values = np.concatenate([np.ravel(on_host(each)) for each in held]).astype(np.float64)
        if len(values) in (features, features + 1):
            return np.append(values, np.zeros(features + 1 - len(values)))
    return None
