"""What else the machine did while a cell was timed. `compare` widens its intervals by it."""

import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Self

import psutil

_FRESH_S = 0.02


@dataclass(frozen=True)
class Usage:
    """Running totals, in seconds."""

    wall: float
    others: float  # CPU time of other processes
    children: float  # CPU time of processes that this one started
    queued: float  # that this process's threads were ready to run, and had no core

    @classmethod
    def now(cls, *, with_children: bool) -> Self:
        children, cpu = _children_s() if with_children else 0.0, psutil.cpu_times()
        busy = cpu.user + cpu.nice + cpu.system + getattr(cpu, "steal", 0)
        others = busy - time.process_time() - children
        return cls(time.perf_counter(), others, children, _queued_s())

    def busy_cores_since(self, start: Self) -> float:
        # The system counts CPU time in hundredths of a second, so allow it two of those.
        return max(0.0, self.others - start.others - 0.02) / (self.wall - start.wall)

    def queued_since(self, start: Self) -> float:
        return max(0.0, self.queued - start.queued) / (self.wall - start.wall)


class Pace:
    """Times of a fixed loop. On a shared host, a core's speed can halve from second to second."""

    def __init__(self) -> None:
        self.readings: list[float] = []
        self._read_at = -math.inf

    def read(self) -> None:
        """A reading that is still fresh stands, so that quick fits pay little."""
        if time.perf_counter() - self._read_at < _FRESH_S:
            self.readings.append(self.readings[-1])
            return
        times = []
        for _ in range(3):
            started = time.perf_counter()
            sum(i * i for i in range(1000))
            times.append(time.perf_counter() - started)
        self.readings.append(round(median(times), 9))
        self._read_at = time.perf_counter()


def _children_s() -> float:
    total = os.times().children_user + os.times().children_system
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total


def _queued_s() -> float:
    """Linux only; elsewhere 0."""
    nanoseconds = 0
    with suppress(OSError):
        for thread in os.scandir("/proc/self/task"):
            with suppress(OSError), open(f"{thread.path}/schedstat", "rb", 0) as file:  # noqa: PTH123
                nanoseconds += int(file.read().split()[1])
    return nanoseconds / 1e9
