"""A cell's own peak of host memory, in a worker that has run others. Linux only."""

import ctypes
import gc
import re
from contextlib import suppress
from pathlib import Path


class HostPeak:
    def __init__(self) -> None:
        gc.collect()
        gc.freeze()  # what a framework keeps of each cell would lengthen every later collection
        self._idle: int | None = None
        with suppress(OSError, AttributeError):
            # Memory that the allocator kept from earlier cells would hide this one's growth.
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
            self._idle = _high_water()

    def above_idle(self) -> int | None:
        return None if self._idle is None else _high_water() - self._idle


def _high_water() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
