"""The adapter that makes a plain `train(X, y, epochs)` function a backend."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from regbench_backends.protocol import Fit, Problem
from regbench_backends.recipe import Recipe
from regbench_core.errors import Unsupported

Train = Callable[[Any, Any, int], Any]


def is_training_function(candidate: Any) -> bool:
    try:
        inspect.signature(candidate).bind("X", "y", "epochs")
    except (TypeError, ValueError):
        return False
    return True


class FunctionTrainer:
    """Call `refill` before each `train`, and off the clock: the function may write to its rows."""

    def __init__(self, function: Train, problem: Problem, recipe: Recipe) -> None:
        if (targets := problem.y.shape[1]) > 1:
            raise Unsupported(f"a function is given one target, and this dataset has {targets}")
        self.function, self.problem, self.epochs = function, problem, recipe.epochs or 1

    def refill(self) -> None:
        self._rows = self.problem.X.copy(), self.problem.y[:, 0].copy()

    def train(self, *, trace: bool = False) -> Fit:
        """The weights only give the shape and dtype. `model` is what it returned, still unread."""
        returned = self.function(*self._rows, self.epochs)
        if jax := sys.modules.get("jax"):  # JAX returns before its work is done
            jax.block_until_ready(jax.live_arrays())
        return Fit(self.problem.weights, self.problem.bias, epochs=self.epochs, model=returned)
