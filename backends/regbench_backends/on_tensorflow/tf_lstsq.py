"""`tf.linalg.lstsq`: Cholesky on XᵀX, its default and the only method that it has for a GPU."""

from typing import Any

import tensorflow as tf

from regbench_backends.on_tensorflow.tf_framework import TENSORFLOW
from regbench_backends.training.lstsq import DeviceLstsq


class TfLstsq(DeviceLstsq):
    framework = TENSORFLOW
    breakdown = (tf.errors.InvalidArgumentError,)

    def solve(self, design: Any, y: Any) -> Any:
        return tf.linalg.lstsq(design, y)
