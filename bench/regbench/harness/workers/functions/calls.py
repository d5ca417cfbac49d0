"""What goes before a call of the function, and the reading of its result. Neither is timed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regbench.auditing.seeding import seeded
from regbench.judging.line import Line
from regbench.models.calling import clues_of, predictor
from regbench.models.kinds.weights import as_pair, line_of
from regbench_backends.from_function import FunctionTrainer
from regbench_backends.protocol import Fit, Trainer
from regbench_core.arrays import Array
from regbench_core.errors import Unsupported, UsageError
from regbench_core.placement import FULL_DTYPES, Precision


@contextmanager
def around_fit(trainer: Trainer) -> Iterator[None]:
    """A function gets fresh rows and the same random numbers. Other trainers see to their own."""
    if not isinstance(trainer, FunctionTrainer):
        yield
        return
    trainer.refill()
    with seeded(pinned=True):
        yield


@dataclass(frozen=True)
class ReturnedModel:
    """What the function returned, in the units of the rows that it was given."""

    model: Any  # a `Line`, where it returned weights
    predict: Callable[[Array], Array]
    dtype: str | None  # where it says so

    def precision_on(self, X: Array) -> Precision:
        """Where it does not say, values that float32 holds exactly give that away."""
        if self.dtype is None:
            is_line = isinstance(self.model, Line)
            values = self.model.coef if is_line else self.predict(X)
            if not (values := values[np.isfinite(values) & (values != 0)]).size:
                return Precision(X.dtype.name)
            with np.errstate(over="ignore"):
                is_single = (values.astype(np.float32) == values).all()
            return Precision("float32" if is_single else "float64")
        if self.dtype in FULL_DTYPES:
            return Precision(self.dtype)
        if {str(each.dtype) for each in getattr(self.model, "weights", ())} >= {"float32"}:
            return Precision(f"mixed_{self.dtype}")
        raise Unsupported(f"its weights are {self.dtype}, and a run has no such format")


def with_model_read(fit: Fit) -> Fit:
    """The fit of a `FunctionTrainer`, with a `ReturnedModel` as its model."""
    if (model := fit.model) is None:
        raise UsageError(
            "the function returned None. End it with `return model`, or `return coef, intercept`"
        )
    if pair := as_pair(model):
        line = line_of(pair, (1, len(fit.weights)), None, None)
        return replace(fit, model=ReturnedModel(line, line.predict, pair.dtype))
    predict = predictor(model, 1)

    def on_its_dtype(X: Array) -> Array:
        return predict(X.astype(fit.weights.dtype))

    return replace(fit, model=ReturnedModel(model, on_its_dtype, clues_of(model).dtype))


def called(trainer: FunctionTrainer, epochs: int) -> ReturnedModel:
    trainer.epochs = epochs
    with around_fit(trainer):
        fit = trainer.train()
    returned: ReturnedModel = with_model_read(fit).model
    return returned
