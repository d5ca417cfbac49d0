"""JAX's devices and settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from regbench_backends.compiled import PROGRAMS
from regbench_backends.protocol import Array
from regbench_backends.runtime import Runtime, logical_cpus, usable_cores


def _jax_devices() -> dict[str, Any]:
    found = [*jax.devices("cpu"), *(d for d in jax.local_devices() if d.platform == "gpu")]
    return {device_name(device): device for device in found}


def device_name(device: Any) -> str:
    return f"{device.platform}:{device.id}".removesuffix(":0")


@contextmanager
def placed(device: str, *, tf32: bool = False, x64: bool = False) -> Iterator[None]:
    precision = jax.default_matmul_precision("tensorfloat32" if tf32 else "highest")
    with jax.default_device(_jax_devices()[device]), precision, jax.enable_x64(x64):
        yield


class JaxRuntime(Runtime):
    name = "JAX"
    _earlier_peak = 0

    def devices(self) -> dict[str, str]:
        return {name: str(device.device_kind) for name, device in _jax_devices().items()}

    def why_no_gpu(self) -> str:
        return "JAX sees no GPU. With an NVIDIA driver: pip install 'jax[cuda12]'"

    def configure(self, device: str, threads: int) -> None:
        jax.config.update("jax_num_cpu_devices", logical_cpus(device))
        # JAX has no setting for threads: it sizes its pool by the cores that it may use.
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])

    def threads(self) -> int:
        return usable_cores()

    def upload(self, array: Array, device: str) -> Any:
        with jax.enable_x64(array.dtype == np.float64):
            return jax.device_put(array, _jax_devices()[device]).block_until_ready()

    def computes_in_tf32(self, device: str, allowed: bool) -> bool:
        fine = np.full((256, 256), 1 + 2**-16, np.float32)  # TF32 keeps ten bits
        with placed(device, tf32=allowed):
            return bool(jax.numpy.matmul(fine, np.eye(256, dtype=np.float32))[0, 0] == 1)

    def start_afresh(self, device: str) -> None:
        PROGRAMS.clear()
        jax.clear_caches()
        self._earlier_peak = self._process_peak(device)

    def peak_bytes(self, device: str) -> int | None:
        # JAX cannot reset its peak, so one that did not rise may be an earlier cell's.
        peak = self._process_peak(device)
        return peak if peak > self._earlier_peak else None

    def _process_peak(self, device: str) -> int:
        return int((_jax_devices()[device].memory_stats() or {}).get("peak_bytes_in_use", 0))


RUNTIME = JaxRuntime()
