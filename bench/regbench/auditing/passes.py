"""The ways in which a function could pass over a probe's rows.

A shuffle is not visible from outside. So every order is listed where there are few, and one of
them must then be the function's. Where there are many, a sample shows how much the order matters.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from regbench.auditing.description import Feed
from regbench.auditing.probe import Probe
from regbench.auditing.scalers import Units
from regbench_core.arrays import Array

Index = NDArray[np.intp]
_MOST_LISTED, _SAMPLED = 600, 24


@dataclass(frozen=True)
class Pass:
    """One way through. A term is a row's features beside a target, its own unless mispaired."""

    X: Array  # terms × weights, in the units trained in
    y: Array
    shares: Array  # steps × terms: how much each term's loss counts in each step
    units: Units


@dataclass(frozen=True)
class Passes:
    each: tuple[Pass, ...]
    is_complete: bool
    per_epoch: int
    whole_batches: int


@dataclass(frozen=True)
class _Order:
    used: Index
    of_X: Index  # epochs × used rows
    of_y: Index


@lru_cache(maxsize=2048)
def passes(probe: Probe, feed: Feed) -> Passes:
    cuts, used = feed.cuts(probe.rows), feed.used(probe.rows)
    is_split = bool(feed.holdout and feed.holdout.at_random and used < probe.rows)
    # Within one whole batch the order changes nothing, unless replicas share the batch.
    is_whole = cuts == [slice(0, used)] and feed.reduction.replicas == 1
    moves_y = feed.pairing == "misaligned" and bool(cuts and probe.epochs)
    moves_X = (
        (feed.shuffled or is_split or moves_y) and not is_whole and bool(cuts and probe.epochs)
    )
    splits = _arrangements(probe.index) if is_split else 1
    each_epoch = _arrangements(probe.index if is_split else probe.index[:used])
    shuffles = (moves_X + moves_y) * probe.epochs
    is_complete = math.log(splits) + shuffles * math.log(each_epoch) <= math.log(_MOST_LISTED)
    found: dict[object, Pass] = {}
    for order in (_listed if is_complete else _sampled)(probe, used, is_split, (moves_X, moves_y)):
        shares = _shares(order, cuts, feed, len(probe.distinct_y))
        learnt = np.sort(order.used) if feed.scaler and feed.scaler.after_holdout else probe.index
        key = (shares.tobytes(), learnt.tobytes()) if is_complete else len(found)
        if key not in found:
            found[key] = _pass(probe, feed, shares, learnt)
    return Passes(tuple(found.values()), is_complete, len(cuts), used // (feed.batch or used or 1))


def _pass(probe: Probe, feed: Feed, shares: Array, learnt_from: Index) -> Pass:
    units = Units.learnt(feed.scaler, probe.distinct_X[learnt_from], probe.distinct_y[learnt_from])
    X, y = units.rows(probe.distinct_X, probe.distinct_y)
    if feed.pairing != "aligned":
        X, y = np.repeat(X, len(y), axis=0), np.tile(y, len(y))
    return Pass(X, y, shares, units)


def _shares(order: _Order, cuts: list[slice], feed: Feed, distinct: int) -> Array:
    """Each step's share of each term, counted in one sweep over all the epochs."""
    epochs, fed = len(order.of_X), cuts[-1].stop if cuts else 0
    sizes = [cut.stop - cut.start for cut in cuts]
    batch = np.repeat(np.arange(len(cuts)), np.array(sizes, np.intp))
    step = np.arange(epochs)[:, None] * len(cuts) + batch
    of_row = np.concatenate([[], *(_row_shares(size, len(order.used), feed) for size in sizes)])

    def counts(terms: Index, width: int, shares: Array) -> Array:
        places, weights = step * width + terms[:, :fed], np.broadcast_to(shares, step.shape)
        total = np.bincount(places.ravel(), weights.ravel(), epochs * len(cuts) * width)
        return total.reshape(-1, width).astype(np.float64)

    if feed.pairing == "aligned":
        return counts(order.of_X, distinct, of_row)
    if feed.pairing == "misaligned":
        return counts(order.of_X * distinct + order.of_y, distinct**2, of_row)
    # Each prediction meets every target of its batch. A mean divides by the rows twice.
    of_target = of_row if feed.reduction.kind in ("mean", "replica-means") else 1
    left, right = (counts(order.of_X, distinct, np.asarray(s)) for s in (of_row, of_target))
    return np.asarray(left[:, :, None] * right[:, None, :]).reshape(-1, distinct**2)


def _row_shares(size: int, used: int, feed: Feed) -> Array:
    reduction = feed.reduction
    if reduction.kind == "replica-means":  # tf.distribute cuts each batch into equal parts
        replica = np.arange(size) // math.ceil(size / reduction.replicas)
        return np.asarray(1 / np.bincount(replica)[replica])
    return np.full(size, 1 / {"mean": size, "sum": 1, "dataset-mean": used}[reduction.kind])


def _listed(probe: Probe, used: int, is_split: bool, moves: tuple[bool, bool]) -> Iterator[_Order]:
    splits = _permutations(probe.index) if is_split else [probe.index]
    for rows in {np.sort(s[:used]).tobytes(): s[:used] for s in splits}.values():
        every = list(_permutations(rows)) if any(moves) else []
        of_X, of_y = (
            [
                np.array(each, np.intp).reshape(-1, used)
                for each in product(every, repeat=probe.epochs)
            ]
            if moved
            else [np.tile(rows, (probe.epochs, 1))]
            for moved in moves
        )
        for x, y in product(of_X, of_y):
            yield _Order(rows, x, y if moves[1] else x)


def _sampled(probe: Probe, used: int, is_split: bool, moves: tuple[bool, bool]) -> Iterator[_Order]:
    random = np.random.default_rng(probe.rows)
    for trial in range(_SAMPLED):
        rows = (random.permutation(probe.index) if is_split else probe.index)[:used]
        x, y = np.tile(rows, (2, probe.epochs, 1))
        for order, moved in zip((x, y), moves, strict=True):
            if moved:  # code shuffles once, or in every epoch
                order[:] = random.permutation(rows) if trial % 2 else random.permuted(order, axis=1)
        yield _Order(rows, x, y if moves[1] else x)


def _arrangements(index: Index) -> int:
    """How many distinct orders there are, or some number past those that would be listed."""
    counts = np.bincount(index)
    logarithm = math.lgamma(len(index) + 1) - sum(math.lgamma(count + 1) for count in counts)
    return round(math.exp(min(logarithm, 20)))


def _permutations(index: Index) -> Iterator[Index]:
    """Each distinct order once: place the rarest row, and then the rest around it."""
    kinds, counts = np.unique(index, return_counts=True)
    if len(kinds) <= 1:
        yield index
        return
    rarest = kinds[np.argmin(counts)]
    others = list(_permutations(index[index != rarest]))
    for places, rest in product(combinations(range(len(index)), int(counts.min())), others):
        yield np.insert(rest, np.array(places) - np.arange(len(places)), rarest)
