"""Train in NumPy as a form says: for many probes, and many trial values, at once.

Arrays are trials × runs × weights, where a run is one pass over one probe.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from regbench.auditing.description import OPTIMIZERS, Feed, Form, Schedule, Values
from regbench.auditing.passes import Index, passes
from regbench.auditing.probe import Observation
from regbench.auditing.rounding import Rounding
from regbench_backends.training.update import initial_slots, update
from regbench_core.arrays import Array
from regbench_core.losses import root_slopes, slopes


@dataclass(frozen=True)
class Runs:
    """The passes over some probes, padded to one shape. The longest come first."""

    X: Array  # runs × terms × weights
    y: Array
    shares: tuple[Array, ...]  # for each step, of the runs that have not ended
    steps: Array  # runs × 1, like the four below
    epochs: Array
    per_epoch: Array
    whole_batches: Array
    summed: Array  # the most rows that go into one sum
    starts: Array  # NaN where the description's are to be used
    matrices: Array  # with `offsets`, from the weights as trained to the weights as returned
    offsets: Array
    of_each: tuple[Index, ...]  # each observation's runs
    is_complete: tuple[bool, ...]

    def only(self, chosen: Index) -> "Runs":
        """These runs, which must be in rising order."""
        arrays = {
            name: value[chosen]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        shares = (
            each[chosen[chosen < len(each)]]
            for each in self.shares[: int(self.steps[chosen[0], 0])]
        )
        return Runs(**arrays, shares=tuple(shares), of_each=(), is_complete=())


@lru_cache(maxsize=64)
def runs_of(observations: tuple[Observation, ...], feed: Feed) -> Runs:
    ways = [passes(each.probe, feed) for each in observations]
    owned = [(at, one) for at, way in enumerate(ways) for one in way.each]
    owned.sort(key=lambda pair: -len(pair[1].shares))
    owners = np.array([at for at, _ in owned])
    lengths = np.array([len(one.shares) for _, one in owned])
    terms, width = max(len(one.y) for _, one in owned), owned[0][1].X.shape[1]
    X, y = np.zeros((len(owned), terms, width)), np.zeros((len(owned), terms))
    going = (lengths > np.arange(lengths[0])[:, None]).sum(1)
    firsts = np.cumsum(going) - going
    shares = np.zeros((going.sum(), terms))
    for run, (_, one) in enumerate(owned):
        X[run, : len(one.y)], y[run, : len(one.y)] = one.X, one.y
        shares[firsts[: len(one.shares)] + run, : len(one.y)] = one.shares
    matrices, offsets = zip(*(one.units.as_returned for _, one in owned), strict=True)
    # Weights that come back in each probe's own units are no start, unless they are all 0.
    in_own_units = bool(feed.scaler and feed.scaler.returned)
    starts = [
        np.full(width, np.nan) if start is None or (in_own_units and start.any()) else start
        for start in (each.start for each in observations)
    ]

    counts = [each.probe.rows for each in observations]

    def by_run(values: Sequence[int]) -> Array:
        return np.array(values, np.float64)[owners, None]

    return Runs(
        X=X,
        y=y,
        shares=tuple(
            shares[first : first + count] for first, count in zip(firsts, going, strict=True)
        ),
        steps=lengths[:, None].astype(np.float64),
        epochs=by_run([each.probe.epochs for each in observations]),
        per_epoch=by_run([max(way.per_epoch, 1) for way in ways]),
        whole_batches=by_run([max(way.whole_batches, 1) for way in ways]),
        summed=by_run([min(rows, rows if feed.scaler else feed.batch or rows) for rows in counts]),
        starts=np.array(starts)[owners],
        matrices=np.array(matrices),
        offsets=np.array(offsets),
        of_each=tuple(np.flatnonzero(owners == at) for at in range(len(observations))),
        is_complete=tuple(way.is_complete for way in ways),
    )


@dataclass(frozen=True)
class Trials:
    """Values to try with one form. Each array has the shape trials × 1 × 1."""

    form: Form
    values: Values
    starts: Array  # trials × 1 × weights

    @property
    def optimizer(self) -> str:
        return OPTIMIZERS[self.form.optimizer][0]

    @property
    def momentum(self) -> Any:
        return self.values.get("momentum", 0.0)

    @property
    def beta_1(self) -> Any:
        return self.values["beta_1"]

    @property
    def beta_2(self) -> Any:
        return self.values["beta_2"]

    @property
    def epsilon(self) -> Any:
        return self.values.get("epsilon", 0.0)


def initial(runs: Runs, starts: Array) -> Array:
    return np.where(np.isnan(runs.starts), starts, runs.starts)


def as_returned(runs: Runs, weights: Array) -> Array:
    return np.asarray((runs.matrices @ weights[..., None])[..., 0] + runs.offsets)


def replay(trials: Trials, runs: Runs, rounding: Rounding | None = None) -> Array:
    """The weights that each run would return."""
    form, values = trials.form, trials.values
    final = initial(runs, trials.starts)
    coefficients = (np.arange(final.shape[-1]) < final.shape[-1] - 1).astype(np.float64)
    reach = {"coefficients": coefficients, "all": 1.0}
    moving = np.isin(np.arange(final.shape[-1]), form.frozen, invert=True)
    squares = 1.0 if form.optimizer == "rmsprop-v1" else values.get("initial_accumulator", 0.0)
    slots, stale = initial_slots(trials, final.copy(), squares), np.zeros_like(final)
    largest = np.full_like(final, 1e-300)
    rates = _rates(form.schedule, values, runs)
    with np.errstate(all="ignore"):
        for step, shares in enumerate(runs.shares):
            going, rate = len(shares), next(rates)
            if going < slots[0].shape[1]:
                final[:, going : slots[0].shape[1]] = slots[0][:, going:]
                slots = tuple(slot[:, :going] for slot in slots)
            w = slots[0]
            gradient = _gradient(trials, w, (runs.X[:going], runs.y[:going], shares), rounding)
            if form.l2 in reach:
                gradient += 2 * values["l2"] * reach[form.l2] * w
            if form.l1:
                gradient += values["l1"] * reach[form.l1] * np.sign(w)
            if form.frozen:
                gradient *= moving
            if form.stale:
                is_kept = step % runs.per_epoch[:going] > 0 if form.stale == "epoch" else True
                stale = gradient = gradient + stale[:, :going] * is_kept
            gradient = _clipped(gradient, form.clip, values.get("clip"))
            if form.stale == "clipped":  # PyTorch clips them where they are kept
                stale = gradient
            if form.l2 == "optimizer":
                gradient = gradient + 2 * values["l2"] * w
            if form.weight_decay:
                slots = (
                    w - rate * values["weight_decay"] * reach[form.weight_decay] * w,
                    *slots[1:],
                )
            before, slots = slots[0], update(trials, slots, gradient, rate, step + 1)
            if form.amsgrad:  # it divides by the largest mean square so far
                largest = np.maximum(largest[:, :going], slots[2])
                slots = (before + (slots[0] - before) * np.sqrt(slots[2] / largest), *slots[1:])
            if rounding:
                slots = (rounding.stepped(w, slots[0]), *slots[1:])
            if form.frozen:
                slots = (np.where(moving, slots[0], w), *slots[1:])
        final[:, : slots[0].shape[1]] = slots[0]
        return as_returned(runs, final)


def _gradient(trials: Trials, w: Array, batch: Sequence[Array], rounding: Rounding | None) -> Array:
    X, y, shares = batch
    errors = np.einsum("trw,rkw->trk", w, X) - y
    if rounding:
        errors += rounding.of_sum(np.einsum("trw,rkw->trk", np.abs(w), np.abs(X)) + np.abs(y))
    if trials.form.loss == "rmse":
        slope = root_slopes(errors, shares)
    else:
        slope = slopes(trials.form.loss, errors, delta=trials.values.get("delta"))
    if rounding and trials.form.loss == "log-cosh":  # frameworks take it as 1 − 2·sigmoid(−2e)
        slope += rounding.of_sum(np.ones_like(slope))
    slope *= shares
    gradient = np.einsum("trk,rkw->trw", slope, X)
    if rounding:
        gradient += rounding.of_sum(np.einsum("trk,rkw->trw", np.abs(slope), np.abs(X)))
    return np.asarray(gradient)


def _clipped(gradient: Array, kind: str | None, limit: Any) -> Array:
    if kind is None:
        return gradient
    if kind == "value":
        return np.asarray(np.clip(gradient, -limit, limit))
    squares = gradient * gradient
    if kind == "norm":  # of each variable: the kernel, and the bias
        squares[..., :-1] = squares[..., :-1].sum(-1, keepdims=True)
    else:
        squares = squares.sum(-1, keepdims=True)
    return np.asarray(gradient * (limit / np.maximum(np.sqrt(squares), limit)))


def _rates(schedule: Schedule | None, values: Values, runs: Runs) -> Iterator[Any]:
    """Each step's learning rate, for the runs that take that step."""
    rate, floor = values["learning_rate"], values.get("floor", 0.0)
    for step, shares in enumerate(runs.shares):
        if schedule is None:
            yield rate
            continue
        going, by_epoch = slice(len(shares)), schedule.clock == "epoch"
        time = step // runs.per_epoch[going] if by_epoch else step
        if schedule.span == "fixed":
            span = values.get("decay_steps", 1.0)
        elif schedule.span == "whole-batches":
            span = runs.epochs[going] * runs.whole_batches[going]
        else:
            span = runs.epochs[going] if by_epoch else runs.steps[going]
        if schedule.shape == "exponential":
            yield rate * values.get("decay", floor) ** (time / span)
            continue
        done = np.minimum(time / span, 1)
        left = 1 - done if schedule.shape == "linear" else (1 + np.cos(np.pi * done)) / 2
        yield rate * (floor + (1 - floor) * left)
