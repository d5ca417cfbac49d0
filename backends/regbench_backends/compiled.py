"""The whole training loop as one XLA program, for any framework that supplies `Ops`.

The rate, its decay and the range of epochs are arguments, so changing them never recompiles.
Batches are stored features × rows: the long axis is then contiguous in both products of a step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from regbench_backends.epochs import Weights, conclude
from regbench_backends.protocol import Array, Fit, Problem
from regbench_backends.recipe import Recipe
from regbench_backends.staging import aligned_empty
from regbench_backends.steps import Steps
from regbench_backends.update import Slots, initial_slots, update

Tensor = Any
_FUSED_PRODUCT = 2**13  # multiply-and-sum fuses with its neighbours; past this, a matmul wins


class Ops(Protocol):
    """The little that differs between TensorFlow and JAX."""

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]: ...
    def while_loop(
        self, go_on: Callable[[Any], Any], body: Callable[[Any], Any], state: Any
    ) -> Any: ...
    def gradients(self, loss: Callable[[Tensor, Tensor], Tensor], w: Tensor, b: Tensor) -> Any: ...
    def take(self, array: Tensor, index: Tensor) -> Tensor: ...
    def transpose(self, matrix: Tensor) -> Tensor: ...
    def sum(self, array: Tensor, axis: int | None = None) -> Tensor: ...
    def where(self, condition: Tensor, then: Any, otherwise: Any, /) -> Tensor: ...
    def cast(self, value: Any, dtype: str) -> Tensor: ...
    def upload(self, array: Any, device: str) -> Tensor: ...
    def device_of(self, tensor: Tensor) -> str: ...


class State(NamedTuple):
    w: Slots
    b: Slots
    epoch: Tensor
    best_loss: Tensor
    waited: Tensor


class Data(NamedTuple):
    X: Tensor  # whole batches × features × rows; plain rows when every epoch shuffles
    y: Tensor
    X_last: Tensor  # the short last batch, features × rows
    y_last: Tensor
    X_validation: Tensor
    y_validation: Tensor
    rate: Tensor
    decay: Tensor


@dataclass(frozen=True)
class Loop:
    """Everything that shapes the program, and so the key under which it is kept."""

    ops: Ops
    recipe: Recipe
    rows: int
    batch: int
    whole_factor: float
    last_factor: float
    validation_factor: float
    dtype: str
    device: str
    tf32: bool

    def run(self, state: State, data: Data, orders: Tensor, until: Tensor) -> State:
        first, patience = state.epoch, self.recipe.patience

        def go_on(state: State) -> Tensor:
            unfinished = state.epoch < until
            return unfinished if patience is None else unfinished & (state.waited < patience)

        def epoch(state: State) -> State:
            shuffles = self.recipe.shuffle == "epoch"
            order = self.ops.take(orders, state.epoch - first) if shuffles else None
            state = self._epoch(state, data, order)
            return state if patience is None else self._validate(state, data)

        finished: State = self.ops.while_loop(go_on, epoch, state)
        return finished

    def _epoch(self, state: State, data: Data, order: Tensor | None) -> State:
        ops, (whole, left) = self.ops, divmod(self.rows, self.batch)
        done = ops.cast(state.epoch, self.dtype) * (whole + bool(left))

        def gathered(rows: Tensor) -> list[Tensor]:
            return [ops.transpose(ops.take(part, rows)) for part in (data.X, data.y)]

        def step(slots: tuple[Slots, Slots], batch: Any, factor: float, index: Any) -> Any:
            (w, b), number = slots, done + ops.cast(index, self.dtype)
            dw, db = ops.gradients(lambda w, b: factor * self._squares(w, b, *batch), w[0], b[0])
            rate = data.rate * (1 - number * data.decay)
            if self.recipe.fit_intercept:
                b = update(self.recipe, b, db, rate, number + 1)
            return update(self.recipe, w, dw, rate, number + 1), b

        def whole_step(carried: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
            index, slots = carried
            if order is None:
                batch = [ops.take(data.X, index), ops.take(data.y, index)]
            else:
                batch = gathered(ops.take(order, index))
            return index + 1, step(slots, batch, self.whole_factor, index)

        start = (ops.cast(0, "int32"), (state.w, state.b))
        _, slots = ops.while_loop(lambda carried: carried[0] < whole, whole_step, start)
        if left:
            last = [data.X_last, data.y_last] if order is None else gathered(order[whole, :left])
            slots = step(slots, last, self.last_factor, whole)
        return state._replace(w=slots[0], b=slots[1], epoch=state.epoch + 1)

    def _validate(self, state: State, data: Data) -> State:
        squares = self._squares(state.w[0], state.b[0], data.X_validation, data.y_validation)
        loss = self.validation_factor * squares
        improved = loss < state.best_loss - self.recipe.min_delta
        return state._replace(
            best_loss=self.ops.where(improved, loss, state.best_loss),
            waited=self.ops.where(improved, 0, state.waited + 1),
        )

    def _squares(self, w: Tensor, b: Tensor, X: Tensor, y: Tensor) -> Tensor:
        if X.shape[0] * X.shape[1] * y.shape[0] <= _FUSED_PRODUCT:
            product = self.ops.sum(w[:, :, None] * X[:, None, :], 0)
        else:
            product = self.ops.transpose(w) @ X
        return self.ops.sum((product + b[:, None] - y) ** 2)


PROGRAMS: dict[Loop, Callable[..., Any]] = {}


class CompiledTrainer:
    def __init__(self, problem: Problem, recipe: Recipe, ops: Ops) -> None:
        self.problem, self.recipe, self.ops = problem, recipe, ops
        self.steps = steps = Steps(problem, recipe)
        loop = Loop(
            ops=ops,
            recipe=replace(recipe, learning_rate=None, epochs=None, schedule=None, seed=0),
            rows=steps.rows,
            batch=steps.batch,
            whole_factor=steps.loss_factor(steps.batch),
            last_factor=steps.loss_factor(steps.rows % steps.batch or steps.batch),
            validation_factor=steps.loss_scale / max(1, problem.y_validation.size),
            dtype=problem.dtype,
            device=problem.device,
            tf32=problem.tf32,
        )
        if loop not in PROGRAMS:
            PROGRAMS[loop] = ops.compile(loop.run)
        self.program = PROGRAMS[loop]
        self.data = Data(*map(self._upload, _laid_out(steps)))
        zero = self._upload(np.zeros((), np.int32))
        w, b = (
            tuple(map(self._upload, initial_slots(recipe, part)))
            for part in (problem.weights, problem.bias)
        )
        self.initial = State(w, b, zero, self._upload(np.array(np.inf, problem.dtype)), zero)
        self.no_orders = zero

    def train(self, *, trace: bool = False) -> Fit:
        steps, shuffles = self.steps, self.recipe.shuffle == "epoch"
        # Row orders cross to the device a fixed number of epochs at a time, to keep one shape.
        held = int(np.clip(2**20 // steps.rows, 1, 256))
        stride = 1 if trace else held if shuffles else steps.epochs
        state, epoch, snapshots, orders = self.initial, 0, [], steps.orders()
        for start in range(0, steps.epochs, stride):
            until, upcoming = min(start + stride, steps.epochs), self.no_orders
            if shuffles:
                padded = np.zeros((held, steps.per_epoch * steps.batch), np.int32)
                for row in padded[: until - start]:
                    row[: steps.rows] = next(orders)
                upcoming = self._upload(padded.reshape(held, steps.per_epoch, steps.batch))
            state = self.program(state, self.data, upcoming, np.array(until, np.int32))
            epoch = int(state.epoch)
            if trace and epoch == until:
                snapshots.append(_on_host(state))
            if epoch < until:
                break
        fit = conclude(steps, _on_host(state), epoch, snapshots)
        return replace(fit, device=self.ops.device_of(state.w[0]), xla=True)

    def _upload(self, array: Any) -> Tensor:
        return self.ops.upload(array, self.problem.device)


def _on_host(state: State) -> Weights:
    return np.asarray(state.w[0]).copy(), np.asarray(state.b[0]).copy()


def _laid_out(steps: Steps) -> Data:
    problem, end = steps.problem, steps.rows - steps.rows % steps.batch

    def batched(values: Array) -> Array:
        if steps.recipe.shuffle == "epoch":
            return values
        result = aligned_empty((end // steps.batch, values.shape[1], steps.batch), problem.dtype)
        result[:] = values[:end].reshape(-1, steps.batch, values.shape[1]).swapaxes(1, 2)
        return result

    rest = (problem.X[end:], problem.y[end:], problem.X_validation, problem.y_validation)
    return Data._make(
        [
            *map(batched, (problem.X, problem.y)),
            *(np.ascontiguousarray(part.T) for part in rest),
            *(np.array(number, problem.dtype) for number in (steps.rate, steps.decay)),
        ]
    )
