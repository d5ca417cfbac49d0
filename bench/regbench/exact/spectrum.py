"""A quick way to the singular values of a large matrix that is well conditioned."""

import numpy as np

from regbench_core.arrays import Array

WIDE = 200  # columns, past which a decomposition takes long enough to be worth a short cut


def quick_axes(matrix: Array, condition: float) -> tuple[Array, Array] | None:
    """The left singular vectors and the singular values, largest first, in half an SVD's time.

    They come from M · Mᵀ, which squares the condition number. So there are none for a matrix whose
    own is over `condition`, nor for a small one.
    """
    if not WIDE < len(matrix) <= matrix.shape[1]:
        return None
    for axis in (0, 1):  # these show most bad matrices at once
        sizes = np.linalg.norm(matrix, axis=axis)
        if not np.sort(sizes)[-len(matrix)] * condition > sizes.max() < 1e150:
            return None
    squares, axes = np.linalg.eigh(matrix @ matrix.T)
    if not squares[0] * condition**2 > squares[-1]:
        return None
    return np.ascontiguousarray(axes[:, ::-1]), np.sqrt(squares[::-1])
