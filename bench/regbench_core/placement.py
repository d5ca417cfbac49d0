"""Where, and in what precision, a fit runs."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from regbench_core.errors import unknown

FULL_DTYPES = ("float32", "float64")
MIXED_DTYPES = ("mixed_float16", "mixed_bfloat16")  # as Keras names them
DTYPES = FULL_DTYPES + MIXED_DTYPES
_SIGNIFICANT_BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


@dataclass(frozen=True, order=True)
class Device:
    kind: Literal["cpu", "gpu"] = "cpu"
    index: int = 0

    @classmethod
    def named(cls, name: str) -> Self:
        """From `cpu`, `gpu`, `cpu:N` or `gpu:N`."""
        if not (parts := re.fullmatch(r"(cpu|gpu)(?::(0|[1-9]\d?))?", name)):
            raise unknown("device", name, ["cpu", "gpu", "gpu:N"])
        return cls("gpu" if parts[1] == "gpu" else "cpu", int(parts[2] or 0))

    @property
    def is_gpu(self) -> bool:
        return self.kind == "gpu"

    def __str__(self) -> str:
        return f"{self.kind}:{self.index}" if self.index else self.kind


CPU = Device()


@dataclass(frozen=True, order=True)
class Precision:
    dtype: str = "float32"
    tf32: bool = False  # products of float32 values are rounded to 10 bits

    @property
    def is_mixed(self) -> bool:
        return self.dtype in MIXED_DTYPES

    @property
    def storage(self) -> str:
        """The type of the rows as they are handed over, the weights, the loss and the optimizer."""
        return "float32" if self.is_mixed else self.dtype

    @property
    def compute(self) -> str:
        """The type of the layer's product and sum, forwards and backwards."""
        return self.dtype.removeprefix("mixed_")

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding to `compute`."""
        return 2.0 ** -_SIGNIFICANT_BITS[self.compute]

    def __str__(self) -> str:
        return "TF32" if self.tf32 else self.dtype


@dataclass(frozen=True)
class Placement:
    device: Device = CPU
    precision: Precision = Precision()

    def __post_init__(self) -> None:
        if (dtype := self.precision.dtype) not in DTYPES:
            # By its spelling alone, float16 would be taken for float64.
            raise unknown(
                "dtype", dtype, [f"mixed_{dtype}"] if dtype in _SIGNIFICANT_BITS else DTYPES
            )
        if self.precision.tf32 and not self.has_tf32:
            object.__setattr__(self, "precision", Precision(self.precision.dtype))

    @property
    def has_tf32(self) -> bool:
        return self.device.is_gpu and self.precision.dtype == "float32"


CPU_FLOAT64 = Placement(CPU, Precision("float64"))
