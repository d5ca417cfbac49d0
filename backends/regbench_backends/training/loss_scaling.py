"""Keeping gradients within float16's narrow range. bfloat16 has float32's, and needs nothing."""

import math

import numpy as np

from regbench_backends.training.steps import Steps
from regbench_core.arrays import Array
from regbench_core.errors import Unsupported

_LARGEST = float(np.finfo(np.float16).max)
_USUAL_SCALE = 2.0**15  # where Keras starts
_HEADROOM = 4  # errors may grow before they shrink


def gradient_scale(steps: Steps) -> float | None:
    """What to multiply the loss by, so that small gradients survive. None but for float16.

    Frameworks start too high, and skip steps until nothing overflows. That would lose a short
    fit most of its steps, so this is the largest power of two at which no first gradient can.
    """
    problem = steps.problem
    if problem.compute_dtype != "float16":
        return None
    x_size, y_size = _size(problem.X), _size(problem.y)
    if (size := max(x_size, y_size)) > _LARGEST:
        raise Unsupported(
            f"float16 ends at {_LARGEST:,.0f}, and these rows reach {size:.3g} as the recipe "
            "scales them: scale them further, or use mixed_bfloat16"
        )
    slopes = steps.recipe.objective.slopes(problem.X @ problem.weights - problem.y)
    # A gradient is a mean of feature × slope, where the bias's feature is 1.
    bound = max(1, x_size) * _size(slopes) * steps.loss_scale / steps.targets
    room = _LARGEST / max(_HEADROOM * bound, _LARGEST / _USUAL_SCALE)
    return float(2.0 ** math.floor(math.log2(room)))


def _size(values: Array) -> float:
    return float(max(values.max(), -values.min()))
