"""Keras on TensorFlow: plain `fit`, with XLA pinned, and with its overhead folded away."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import keras
import tensorflow as tf

from regbench_backends.on_tensorflow.tf_framework import TENSORFLOW
from regbench_backends.protocol import Problem
from regbench_backends.recipe import Recipe
from regbench_backends.training.keras_fit import KerasTrainer
from regbench_core.placement import CPU


class Keras(KerasTrainer):
    framework = TENSORFLOW

    def placed(self) -> AbstractContextManager[None]:
        # `fit` feeds through tf.data, whose ops run on the host only.
        placement = self.problem.placement
        return TENSORFLOW.placed(placement, soft=placement.device.is_gpu)


class KerasXla(Keras):
    jit_compile = True


class KerasNoXla(Keras):
    jit_compile = False


class KerasFused(KerasNoXla):
    """Many steps per call, and, unless a callback needs the epochs, one pass for them all."""

    steps_per_execution = 2048

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        super().__init__(problem, recipe)
        X, y = TENSORFLOW.upload(problem.X, CPU), TENSORFLOW.upload(problem.y, CPU)
        size = self.steps.batch
        self.orders: Iterator[Any] = iter(())
        if recipe.shuffle == "epoch":
            order = tf.TensorSpec([self.steps.rows], tf.int64)
            self.batches = (
                tf.data.Dataset.from_generator(lambda: self.orders, output_signature=order)
                .flat_map(lambda order: tf.data.Dataset.from_tensor_slices(order).batch(size))
                .map(lambda rows: (tf.gather(X, rows), tf.gather(y, rows)))
            )
        else:
            starts = tf.data.Dataset.range(0, self.steps.rows, size)
            self.batches = starts.map(lambda at: (X[at : at + size], y[at : at + size])).cache()

    def fit(self, callbacks: list[Any]) -> int:
        steps, orders = self.steps, self.steps.orders()
        if callbacks:

            def reorder(*_: object) -> None:
                self.orders = (next(orders) for _ in range(1))

            begin = keras.callbacks.LambdaCallback(on_epoch_begin=reorder)
            return self.fit_epochs([begin, *callbacks], x=_counted(self.batches, steps.per_epoch))
        self.orders = (next(orders) for _ in range(steps.epochs))
        batches = self.batches.repeat(1 if self.recipe.shuffle == "epoch" else steps.epochs)
        self.model.fit(_counted(batches, steps.total), shuffle=False, verbose=0)
        return steps.epochs


def _counted(batches: Any, count: int) -> Any:
    """Told the length, `fit` does not mistake the end of the data for an interruption."""
    return batches.apply(tf.data.experimental.assert_cardinality(count))
