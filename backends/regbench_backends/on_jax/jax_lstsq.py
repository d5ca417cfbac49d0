"""`jax.numpy.linalg.lstsq`: an SVD, compiled by XLA."""

from typing import Any

import jax.numpy as jnp

from regbench_backends.on_jax.jax_framework import JAX
from regbench_backends.training.lstsq import DeviceLstsq


class JaxLstsq(DeviceLstsq):
    framework = JAX
    xla = True

    def solve(self, design: Any, y: Any) -> Any:
        return jnp.linalg.lstsq(design, y)[0]
