"""The rows of probes.

Rows that are all alike give the same gradient in any batch and any order, so they show the
optimizer by itself. A tiny feature makes a gradient as small as Adam's ε, and a large one lets
Adam's small steps change the error. Code that scales its inputs needs rows that vary.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import numpy as np

from regbench.auditing.passes import Index
from regbench.auditing.probe import Probe
from regbench_core.arrays import Array

# Varied rows have up to eight distinct ones; `odd-one` has one row unlike the rest; `mirrored`
# has two that are each other's negative, which only the coefficients can fit.
Layout = Literal["alike", "varied", "odd-one", "mirrored"]
Aim = Callable[[Probe], Array]  # the initial predictions for a probe's distinct rows
_DISTINCT = 8


@dataclass(frozen=True)
class Design:
    layout: Layout
    rows: int
    epochs: int
    error: float  # of the initial predictions
    sizes: tuple[float, ...] = (1.0,)  # of the features, repeated as far as needed
    seed: int = 0
    is_centred: bool = True  # varied features are standardised before they are given their sizes
    is_gentle: bool = False  # its errors cancel, so that its gradients are small whatever they are

    def built(self, features: int, aim: Aim) -> Probe:
        random = np.random.default_rng([self.seed, self.rows])
        index = self._index(random)
        distinct = int(index.max()) + 1
        X = random.uniform(0.5, 1, (distinct, features)) * random.choice([-1, 1], features)
        errors = np.ones(1)
        if distinct > 1:
            X = random.permuted(np.tile(np.arange(distinct), (features, 1)), axis=1).T + X / 2
            X = (X - X[index].mean(0)) / X[index].std(0)
            # The errors lean on the first feature and off zero, so that every weight must move.
            errors = (
                0.4 + 0.7 * X[:, 0] / np.abs(X[:, 0]).max() + random.uniform(-0.2, 0.2, distinct)
            )
            if not self.is_centred:
                X = X * random.uniform(0.4, 1, features) + random.uniform(-0.7, 0.7, features)
        if self.layout == "mirrored" and distinct == 2:
            errors = np.array([1.0, -0.7])
        # Many features of size 1 would make an ordinary rate unstable.
        sizes = np.resize(self.sizes, features) / (
            1 if distinct > 1 else np.sqrt(max(features / 4, 1))
        )
        probe = Probe(_single(X * sizes), errors, index, self.epochs)
        return replace(probe, distinct_y=_single(aim(probe) - self.error * errors))

    def _index(self, random: np.random.Generator) -> Index:
        places = np.arange(self.rows)
        if self.layout == "odd-one" and self.rows > 1:
            return np.array(places == random.integers(self.rows), np.intp)
        index = places % {"varied": _DISTINCT, "mirrored": 2}.get(self.layout, 1)
        return random.permutation(index) if self.layout == "varied" else index


def _single(values: Array) -> Array:
    """Exact in float32, so that the function and the replay get the same numbers."""
    return values.astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class Ranges:
    """The errors and the features' sizes that the function can take, as powers of 2."""

    errors: tuple[float, float]
    sizes: tuple[float, float]

    def limited(self, design: Design) -> Design:
        if design.is_gentle:
            return design
        error = np.sign(design.error) * np.clip(abs(design.error), *np.exp2(self.errors))
        sizes = np.clip(design.sizes, *np.exp2(self.sizes))
        return replace(design, error=float(error), sizes=tuple(sizes.tolist()))

    def draws(self, like: Design, step: float, seed: int) -> Iterator[Design]:
        """Of every kind. `step` is how far the first step moves a weight where errors are small."""
        random = np.random.default_rng([seed, like.rows])
        for number in count():
            sizes = np.exp2(random.uniform(-2, 1, 3))
            kind = number % 4
            if kind == 1:
                sizes = np.exp2(random.uniform(*self.sizes, 3))
            elif kind == 2:
                sizes = sizes * np.exp2(random.uniform(*self.sizes))
            error = float(np.exp2(random.uniform(*self.errors)))
            if number % 3 == 0:  # within reach of a few steps, so that the gradient changes sign
                error = step * (1 + float(sizes.sum())) * random.uniform(0.3, 6)
            sign, drawn = random.choice([-1, 1]), int(random.integers(2**31))
            yield self.limited(replace(like, error=sign * error, sizes=tuple(sizes), seed=drawn))


def ranges(products: str, may_scale: bool) -> Ranges:
    # Loss scaling multiplies float16 gradients by 2¹⁶, and skips a step where they then overflow.
    errors = {"float16": (-5, -2.5), "bfloat16": (-2, 13)}.get(products, (-12, 13))
    sizes = {"float16": (-6, 0)}.get(products, (-30, 9))
    return Ranges(errors, (0, 0) if may_scale else sizes)


def opening(like: Design, step: float) -> list[Design]:
    """First steps show the loss, longer paths the optimizer, and tiny features its ε."""
    chosen = [
        (1, 1000.0, (1, 2**-20, 2**-8)),
        (1, -8.0, (2**-10, 2, 2**-27)),
        (2, 2.5, (2, 2**-15, 0.5)),
        (3, -0.04, (2**-22, 1, 2**-4)),
        (3, 5.0, (32, 1, 2**-6)),
        (4, 2.5 * step, (1, 0.25, 1)),
        (5, -25.0, (0.25, 1, 2**-30)),
        (12, 0.8, (1, 0.5, 2**-25)),
        (12, -9 * step, (1, 1, 0.5)),
    ]
    return [
        replace(like, epochs=epochs, error=error, sizes=sizes, seed=at + 1, is_centred=at > 1)
        for at, (epochs, error, sizes) in enumerate(chosen)
    ]
