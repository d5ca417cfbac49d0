"""Plain Keras `fit` on JAX."""

from regbench_backends.on_jax.jax_framework import JAX
from regbench_backends.training.keras_fit import KerasTrainer


class KerasJax(KerasTrainer):
    framework = JAX
