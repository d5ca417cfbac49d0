"""The loop around a backend's step: epochs, early stopping, the trace and the `Fit`."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from regbench_backends.protocol import Fit, Problem, Stop, Trace
from regbench_backends.recipe import Recipe
from regbench_backends.training.steps import BatchIndex, Steps
from regbench_core.arrays import Array

Weights = tuple[Array, Array]


class Snapshots:
    """The weights after each epoch of a traced fit, and the time that copying them took."""

    def __init__(self) -> None:
        self.taken: list[Weights] = []
        self.seconds = 0.0

    def take(self, weights: Callable[[], Weights]) -> None:
        started = time.perf_counter()
        self.taken.append(weights())
        self.seconds += time.perf_counter() - started


class StepTrainer(ABC):
    """A `Trainer` for backends that take one step per Python call."""

    traces_in_passing = True  # a traced fit is the same fit, plus its `tracing_s`

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self.problem, self.recipe, self.steps = problem, recipe, Steps(problem, recipe)
        self.objective = recipe.objective

    @abstractmethod
    def reset(self) -> None:
        """Go back to the initial weights and a fresh optimizer."""

    @abstractmethod
    def step(self, rows: BatchIndex, number: int) -> None:
        """Take step `number`, counted from 0, on these rows of the problem."""

    @abstractmethod
    def weights(self) -> Weights:
        """Copies, on the host, of the weights and the bias."""

    def validation_loss(self) -> float:
        weights, bias = self.weights()
        errors = self.problem.X_validation @ weights + bias - self.problem.y_validation
        return self.steps.loss_scale * float(np.mean(self.objective.losses(errors)))

    def train(self, *, trace: bool = False) -> Fit:
        steps, patience = self.steps, self.recipe.patience
        snapshots, best, waited = Snapshots(), np.inf, 0
        self.reset()
        with np.errstate(all="ignore"):  # divergence is a result, not an accident
            for epoch, batches in zip(range(steps.epochs), steps.batches(), strict=False):
                for number, rows in enumerate(batches, epoch * steps.per_epoch):
                    self.step(rows, number)
                if trace:
                    snapshots.take(self.weights)
                if patience is not None:
                    loss = self.validation_loss()
                    improved = loss < best - self.recipe.min_delta
                    best, waited = (loss, 0) if improved else (best, waited + 1)
                    if waited >= patience:
                        break
        return conclude(steps, self.weights(), epoch + 1, snapshots)


def conclude(steps: Steps, final: Weights, epochs: int, snapshots: Snapshots) -> Fit:
    """The `Fit` of a training that ran for `epochs`, traced if there are snapshots."""
    stop = Stop.FINISHED if epochs == steps.epochs else Stop.EARLY
    if not all(np.isfinite(part).all() for part in final):
        stop = Stop.DIVERGED
    fit = Fit(*final, epochs=epochs, steps=epochs * steps.per_epoch, stop=stop)
    if not snapshots.taken:
        return fit
    started, trace = time.perf_counter(), _trace(steps.problem, snapshots.taken)
    return replace(fit, trace=trace, tracing_s=snapshots.seconds + time.perf_counter() - started)


def _trace(problem: Problem, snapshots: Sequence[Weights]) -> Trace:
    def errors(X: Array, y: Array) -> Array:
        residuals = ((X @ weights + bias - y).astype(np.float64) for weights, bias in snapshots)
        with np.errstate(all="ignore"):
            return np.array([[(r**2).mean(0), abs(r).mean(0)] for r in residuals]).swapaxes(0, 1)

    mse, mae = errors(problem.X, problem.y)
    validated = len(problem.X_validation) > 0
    held = errors(problem.X_validation, problem.y_validation) if validated else (None, None)
    weights, bias = (np.array(part) for part in zip(*snapshots, strict=True))
    return Trace(weights, bias, mse, mae, held[0], held[1])
