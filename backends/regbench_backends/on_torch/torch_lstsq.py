"""`torch.linalg.lstsq`: pivoted QR on a CPU, and on a GPU plain QR, which assumes full rank."""

from typing import Any

import torch

from regbench_backends.on_torch.torch_framework import TORCH
from regbench_backends.training.lstsq import DeviceLstsq


class TorchLstsq(DeviceLstsq):
    framework = TORCH
    breakdown = (torch.linalg.LinAlgError,)

    def solve(self, design: Any, y: Any) -> Any:
        return torch.linalg.lstsq(design, y).solution
