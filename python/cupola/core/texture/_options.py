"""The option classes of arrays and textures."""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from operator import index
from typing import Any, TypeVar

from cupola.core.typing import AddressModeType, ArrayFormatType, FilterModeType, ReadModeType

_Choice = TypeVar("_Choice", bound=StrEnum)


def _member(name: str, value: Any, kind: type[_Choice]) -> _Choice:
    try:
        return kind(value)
    except ValueError:
        raise ValueError(f"{name} must be a member of {kind.__name__} ({', '.join(kind)}), not {value!r}") from None


def check_texel(given: Any, num_channels: object) -> ArrayFormatType:
    """The format, from a member, its string, or anything that NumPy takes as a dtype."""
    if given is not None and not isinstance(given, str):
        import numpy

        with suppress(TypeError):
            given = str(numpy.dtype(given))
    member = _member("format", given, ArrayFormatType)
    if isinstance(num_channels, bool) or num_channels not in (1, 2, 4):
        raise ValueError(f"num_channels must be 1, 2 or 4, not {num_channels!r}")
    return member


def _check_array(options: "OpaqueArrayOptions | MipmappedArrayOptions") -> None:
    options.format = check_texel(options.format, options.num_channels)
    try:
        options.shape = tuple(map(index, options.shape))
    except TypeError:
        raise TypeError(f"shape must be a tuple of ints, not {options.shape!r}") from None
    if not 1 <= len(options.shape) <= 3:
        raise ValueError(f"shape rank must be 1, 2 or 3, not {len(options.shape)}")
    for axis, extent in enumerate(options.shape):
        if extent < 1:
            raise ValueError(f"shape[{axis}] must be >= 1, not {extent}")


@dataclass
class OpaqueArrayOptions:
    """How to make an array. `shape` is (width[, height[, depth]]), the reverse of NumPy's order.

    `format` is an ArrayFormatType, its string or a dtype. `is_surface_load_store` lets kernels write the array.
    """

    shape: tuple[int, ...]
    format: object
    num_channels: int
    is_surface_load_store: bool = False

    def __post_init__(self) -> None:
        _check_array(self)


@dataclass
class MipmappedArrayOptions:
    """Level 0, as in OpaqueArrayOptions, and how many levels there are. Those smaller than one texel are left out."""

    shape: tuple[int, ...]
    format: object
    num_channels: int
    num_levels: int
    is_surface_load_store: bool = False

    def __post_init__(self) -> None:
        _check_array(self)
        if self.num_levels < 1:
            raise ValueError(f"num_levels must be >= 1, not {self.num_levels}")


@dataclass
class TextureObjectOptions:
    """How a texture is sampled.

    `address_mode` is one for all axes or a tuple; "wrap" and "mirror" need `normalized_coords`. The "linear" filter
    needs floats, or small integers read as "normalized_float". Only level 0 is sampled until `max_mipmap_level_clamp`
    is raised.
    """

    address_mode: AddressModeType | str | tuple[AddressModeType | str, ...] = AddressModeType.CLAMP
    filter_mode: FilterModeType | str = FilterModeType.POINT
    read_mode: ReadModeType | str = ReadModeType.ELEMENT_TYPE
    normalized_coords: bool = False
    srgb: bool = False
    disable_trilinear_optimization: bool = False
    seamless_cubemap: bool = False
    max_anisotropy: int = 0
    mipmap_filter_mode: FilterModeType | str = FilterModeType.POINT
    mipmap_level_bias: float = 0.0
    min_mipmap_level_clamp: float = 0.0
    max_mipmap_level_clamp: float = 0.0
    border_color: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        self.filter_mode = _member("filter_mode", self.filter_mode, FilterModeType)
        self.read_mode = _member("read_mode", self.read_mode, ReadModeType)
        self.mipmap_filter_mode = _member("mipmap_filter_mode", self.mipmap_filter_mode, FilterModeType)
