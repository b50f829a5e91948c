"""The option class and the enums of tensor maps. The enums have the driver's numbers."""

from dataclasses import dataclass
from enum import IntEnum
from operator import index
from typing import Any

from cupola._core import TensorMapDescriptor as TensorMapDescriptor


class TensorMapDataType(IntEnum):
    """A tensor map's element type. A NumPy dtype serves for all but the last three."""

    UINT8 = 0
    UINT16 = 1
    UINT32 = 2
    INT32 = 3
    UINT64 = 4
    INT64 = 5
    FLOAT16 = 6
    FLOAT32 = 7
    FLOAT64 = 8
    BFLOAT16 = 9
    FLOAT32_FTZ = 10
    TFLOAT32 = 11
    TFLOAT32_FTZ = 12


class TensorMapInterleave(IntEnum):
    """The size of the blocks of channels in a layout such as NC/8HWC8."""

    NONE = 0
    INTERLEAVE_16B = 1
    INTERLEAVE_32B = 2


class TensorMapSwizzle(IntEnum):
    """Shuffles a tile's rows in shared memory, against bank conflicts. A row must be no longer than the size named."""

    NONE = 0
    SWIZZLE_32B = 1
    SWIZZLE_64B = 2
    SWIZZLE_128B = 3


class TensorMapL2Promotion(IntEnum):
    """How much the L2 cache fetches at a time."""

    NONE = 0
    L2_64B = 1
    L2_128B = 2
    L2_256B = 3


class TensorMapOOBFill(IntEnum):
    """What is read outside the tensor: zero, or a NaN that tensor cores take as zero."""

    NONE = 0
    NAN_REQUEST_ZERO_FMA = 1


class TensorMapIm2ColWideMode(IntEnum):
    """Whether a wide column has `pixels_per_column` pixels, or 128."""

    W = 0
    W128 = 1


def _integers(name: str, values: Any) -> tuple[int, ...]:
    try:
        return tuple(map(index, values))
    except TypeError:
        raise TypeError(f"{name} must be a tuple of ints, not {values!r}") from None


def _data_type(given: Any) -> object:
    if given is None or isinstance(given, TensorMapDataType) or type(given).__module__ == "torch":
        return given
    import numpy

    try:
        return numpy.dtype(given)
    except TypeError:
        raise TypeError(f"data_type must be a TensorMapDataType or a dtype, not {given!r}") from None


@dataclass
class TensorMapDescriptorOptions:
    """How to tile a tensor. `box_dim` is a tile's shape, and `element_strides` takes every n-th element of each axis.

    Where `data_type` has another size than the tensor's own, the innermost axis is divided anew.
    """

    box_dim: tuple[int, ...]
    element_strides: tuple[int, ...] | None = None
    data_type: object = None
    interleave: TensorMapInterleave = TensorMapInterleave.NONE
    swizzle: TensorMapSwizzle = TensorMapSwizzle.NONE
    l2_promotion: TensorMapL2Promotion = TensorMapL2Promotion.NONE
    oob_fill: TensorMapOOBFill = TensorMapOOBFill.NONE

    def __post_init__(self) -> None:
        self.box_dim = _integers("box_dim", self.box_dim)
        if self.element_strides is not None:
            self.element_strides = _integers("element_strides", self.element_strides)
        self.data_type = _data_type(self.data_type)
        for name in ("interleave", "swizzle", "l2_promotion", "oob_fill"):
            value, kind = getattr(self, name), type(getattr(TensorMapDescriptorOptions, name))
            if not isinstance(value, kind):
                raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")
