"""The clock. A `Fit` holds NumPy arrays, so no clock stops before the device has finished."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")

MOST_SAMPLES, FEW_SAMPLES = 100, 3


@dataclass(frozen=True)
class Stopwatch:
    """Times work that must end by `deadline`."""

    deadline: float
    clock: Callable[[], float] = time.perf_counter
    around: Callable[[], AbstractContextManager[None]] = nullcontext  # each timing, off the clock

    def time(self, work: Callable[[], Result]) -> tuple[Result, float]:
        with self.around():
            started = self.clock()
            result = work()
            return result, self.clock() - started

    def has_room_for(self, seconds: float) -> bool:
        return self.clock() + 1.5 * seconds < self.deadline

    def repeat(
        self, work: Callable[[], Result], expected: float, repeats: int | None, budget: float
    ) -> Iterator[tuple[Result, float]]:
        """`repeats` samples, or else many quick ones or few slow ones; none past the deadline."""
        spent = 0.0
        for taken in range(repeats or MOST_SAMPLES):
            enough = spent >= budget * (FEW_SAMPLES if taken < FEW_SAMPLES else 1)
            if (enough and not repeats) or not self.has_room_for(expected):
                return
            result, expected = self.time(work)
            spent += expected
            yield result, expected


def extrapolate(fit_seconds: Callable[[int], float], steps: int, enough_s: float) -> float:
    """The time of a fit of `steps`, from ever longer starts. The fixed cost is counted once."""
    size, seconds, per_step = 1, fit_seconds(1), 0.0
    while size < steps and (size == 1 or seconds < enough_s or per_step * size < seconds / 2):
        longer = min(4 * size, steps)
        later = fit_seconds(longer)
        size, seconds, per_step = longer, later, max(0, later - seconds) / (longer - size)
    return seconds + per_step * (steps - size)
