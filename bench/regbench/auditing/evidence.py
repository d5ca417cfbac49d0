"""What the function was seen to do, and how far a description's replay is from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from regbench.auditing.description import Description
from regbench.auditing.probe import Observation
from regbench.auditing.replay import Runs, Trials, as_returned, initial, replay, runs_of
from regbench.auditing.rounding import STEP, STORED, Rounding
from regbench.judging.probing import resolution
from regbench_core.arrays import Array

_NOISY_REPLAYS = 12
_MARGIN = 6  # standard deviations, of rounding or among shuffles
_OVERFLOWS = 1e17  # squares of float32 values do, from about here
_SHORT = 12


@dataclass(frozen=True, eq=False)
class Evidence:
    observations: tuple[Observation, ...]
    start: Array  # roughly, as returned
    products: str = "float32"  # the precision that the function multiplies in

    def of(self, *observations: Observation) -> Self:
        return replace(self, observations=observations)

    def added(self, *observations: Observation) -> Self:
        return self.of(*self.observations, *observations)

    @property
    def is_coarse(self) -> bool:
        return resolution(self.products) > STORED

    @cached_property
    def weights(self) -> Array:
        return np.array([each.weights for each in self.observations])

    @cached_property
    def is_finite(self) -> Array:
        return np.asarray((np.abs(self.weights) < _OVERFLOWS).all(1))

    @cached_property
    def starts(self) -> Array:
        return np.array([self.start if e.start is None else e.start for e in self.observations])

    def precision(self, runs: Runs) -> Array:
        """Roughly how well each weight is known, whatever the description. It weighs a fit."""
        weights = np.where(self.is_finite[:, None], self.weights, 0)
        moved, steps = np.abs(weights - self.starts), runs.steps[[own[0] for own in runs.of_each]]
        stored = STORED * (2 + steps / 2) * np.maximum(np.abs(weights), np.abs(self.starts))
        largest = max(resolution(self.products), STORED) * moved.max(1, keepdims=True)
        return np.asarray(stored + STEP * moved + largest + 1e-30)


@dataclass(frozen=True)
class Misses:
    """One value for each observation."""

    beyond_rounding: Array  # the worst weight's miss over its allowance; up to 1 is reproduced
    of_movement: Array  # the miss, as a share of how far the weights moved
    replayed: Array  # × weights
    is_exact: tuple[bool, ...]  # or else the function's order of rows was only sampled

    @property
    def reproduced(self) -> bool:
        return bool((self.beyond_rounding <= 1).all())


def copies(description: Description, count: int) -> Trials:
    values = {name: np.full((count, 1, 1), value) for name, value in description.values.items()}
    return Trials(description.form, values, np.tile(description.start, (count, 1, 1)))


def misses(description: Description, evidence: Evidence) -> Misses:
    runs = runs_of(evidence.observations, description.form.feed)
    once = copies(description, 1)
    rounding = Rounding(evidence.products, _NOISY_REPLAYS, len(evidence.start))
    with np.errstate(all="ignore"):
        plain, begun = replay(once, runs)[0], initial(runs, once.starts)[0]
        noisy = replay(copies(description, _NOISY_REPLAYS), runs, rounding)
        starts = as_returned(runs, begun)
        # Reading the weights rounds them too, and a scaler mixes them first.
        trained = np.abs(np.linalg.solve(runs.matrices, (plain - runs.offsets)[..., None]))
        read = 8 * STORED * ((np.abs(runs.matrices) @ trained)[..., 0] + np.abs(runs.offsets))
        if description.form.feed.scaler:
            read += read.max(1, keepdims=True)
        allowed = _MARGIN * np.sqrt(np.mean((noisy - plain) ** 2, axis=0)) + read + 1e-30
        found = []
        for seen, least, own, is_complete in zip(
            evidence.weights, evidence.precision(runs), runs.of_each, runs.is_complete, strict=True
        ):
            replayed, room = plain[own], np.maximum(allowed[own], 2 * least)
            if not is_complete:
                spread = replayed.std(0)  # a few shuffles can miss the outliers of one weight
                replayed, room = (
                    replayed.mean(0)[None],
                    room.max(0) + _MARGIN * spread + spread.max(),
                )
            over = np.nan_to_num(np.abs(replayed - seen) / room, nan=np.inf).max(1)
            nearest = replayed[over.argmin()]
            moved = max(np.linalg.norm(each - starts[own[0]]) for each in (seen, nearest))
            share = np.linalg.norm(nearest - seen) / (moved or 1)
            if not (np.abs(seen) < _OVERFLOWS).all():  # then the replay need only blow up as well
                share = (
                    0.0
                    if evidence.is_coarse or not (abs(nearest) < _OVERFLOWS / 100).all()
                    else np.inf
                )
                over = np.array([share])
            found.append((over.min(), share, nearest))
    over, share, replayed = map(np.array, zip(*found, strict=True))
    return Misses(over, np.nan_to_num(share, nan=np.inf, posinf=np.inf), replayed, runs.is_complete)


def expected(description: Description, planned: Evidence) -> Evidence:
    """The same probes, with the weights that the description says they would return."""
    runs = runs_of(planned.observations, description.form.feed)
    weights = replay(copies(description, 1), runs)[0]
    pairs = zip(planned.observations, runs.of_each, strict=True)
    return planned.of(*(replace(each, weights=weights[own[-1]]) for each, own in pairs))


def short_part(evidence: Evidence, description: Description, steps: int = _SHORT) -> Evidence:
    """A long probe is slow to replay, and its weights are a rough function of the values."""
    cuts, first = description.form.feed.cuts, evidence.observations[0].probe
    per_epoch = max(len(cuts(first.rows)), 1)  # more than 1 only where 3 rows are several batches
    kept = [
        each
        for each in evidence.observations
        if each.probe.epochs * len(cuts(each.probe.rows)) <= steps * per_epoch
    ]
    return evidence if len(kept) == len(evidence.observations) else evidence.of(*kept)
