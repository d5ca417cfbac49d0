"""The clock. A `Fit` holds NumPy arrays, so no clock stops before the device has finished."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import psutil

Result = TypeVar("Result")
Clock = Callable[[], float]

MOST_SAMPLES, FEW_SAMPLES = 100, 3


@dataclass(frozen=True)
class Stopwatch:
    """Times work that must end by `deadline`."""

    deadline: float
    clock: Clock = time.perf_counter

    def time(self, work: Callable[[], Result]) -> tuple[Result, float]:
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


class Surroundings:
    """What else the machine did while a cell was timed. `compare` widens its intervals by it."""

    def __init__(self) -> None:
        self._paces, self._children = self._time_pace(), self._children_cpu_s()
        self._started, self._others = time.perf_counter(), self._others_cpu_s()

    def busy_cores(self) -> float:
        # The system counts CPU time in hundredths of a second, so allow it two of those.
        used = max(0.0, self._others_cpu_s() - self._others - 0.02)
        return used / (time.perf_counter() - self._started)

    def pace_s(self) -> float:
        return median(self._paces + self._time_pace())

    def had_children(self) -> bool:
        """Whether the backend worked in processes of its own."""
        return self._children_cpu_s() > self._children

    def _others_cpu_s(self) -> float:
        own, cpu = time.process_time() + self._children_cpu_s(), psutil.cpu_times()
        return float(cpu.user + cpu.nice + cpu.system + getattr(cpu, "steal", 0)) - own

    @staticmethod
    def _children_cpu_s() -> float:
        total = os.times().children_user + os.times().children_system
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                total += sum(child.cpu_times()[:4])
        return total

    @staticmethod
    def _time_pace() -> list[float]:
        watch = Stopwatch(0)
        return [watch.time(lambda: sum(i * i for i in range(5000)))[1] for _ in range(5)]
