"""Typed arrays on a GPU. NumPy converts and prints their values; views and copies are the library's."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, cast

import numpy as np

from cupola._core import StridedMemoryView, _copy, _fill, _forbid, _is_recording, _numpy_dtype, _StridedLayout
from cupola._records import to_records

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cupola import _types

    Shape = SupportsIndex | Iterable[SupportsIndex]
    Index = SupportsIndex | slice | EllipsisType | None

_LEGACY_STREAM = 1


def _record(work: Callable[[Any, Any], None], target: Any, source: Any) -> None:
    try:
        work(target, source)
    except (TypeError, ValueError) as error:
        _forbid(f"this assignment: {error}")


class Array(StridedMemoryView):
    """An array of one type, which kernels, PyTorch, CuPy and JAX take as it is. It has no arithmetic.

    Slices and reshaped arrays share its memory. Make one with `array`, `empty`, `zeros`, `full` or `from_dlpack`.
    """

    __module__ = "cupola"

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make an Array with cupola.array, empty, zeros, full or from_dlpack")

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return cast("np.dtype[Any]", super().dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of its elements, without any gaps between them."""
        return self.size * self._layout.itemsize

    @property
    def T(self) -> Array:
        """The same memory with the axes in reverse order."""
        return self._with(self._layout.permuted(tuple(reversed(range(self.ndim)))))

    def reshape(self, *shape: Shape) -> Array:
        """The same memory under another shape, in which one extent may be -1. Raises where that needs a copy."""
        return self._with(self._layout.reshaped(_extents(shape[0] if len(shape) == 1 else cast("Shape", shape))))

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, made once the kernels that write the array are done."""
        values = np.empty(self.shape, self.dtype)
        self._copy_to_host(_bytes_of(values))
        return values

    def item(self) -> Any:
        """Its only element, as a Python value."""
        if self.size != 1:
            raise ValueError(f"only an array of one element is a single value, and this has shape {self.shape}")
        return self.numpy().item()

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Array:
        items = _without_ellipsis(key if isinstance(key, tuple) else (key,), self.ndim)
        slices = [item for item in items if item is not None]
        for axis, (item, extent) in enumerate(zip(slices, self.shape, strict=False)):
            if isinstance(item, int) and not -extent <= item < extent:
                raise IndexError(f"index {item} is out of range for axis {axis}, of size {extent}")
        kept = [item for item in items if not isinstance(item, int)]
        return self._with(self._layout[tuple(slices)].unsqueezed([n for n, item in enumerate(kept) if item is None]))

    def __setitem__(self, key: Index | tuple[Index, ...], value: Any) -> None:
        self[key]._assign(value, "the array")

    def _assign(self, value: Any, name: str) -> None:
        # A graphed function can fill and copy on the GPU, and nothing through the host.
        if _is_recording() and _is_exporter(value):
            return _record(_copy, self, value)
        if self.dtype.type is np.void:
            values = to_records(_on_host(value, None) if _is_exporter(value) else value, self.dtype, self.shape)
        else:
            values = _on_host(value, self.dtype)
        if _is_recording() and values.size == 1 and values.ndim <= self.ndim:
            return _record(_fill, self, values.tobytes())
        try:
            values = np.broadcast_to(values, self.shape)
        except ValueError:
            raise ValueError(f"{name} has shape {self.shape}, and the values have {values.shape}") from None
        return self._copy_from_host(_bytes_of(values.copy()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self.device_id >= 0:
            raise TypeError("NumPy cannot reach an Array on a GPU; take a copy with .numpy()")
        return super().__array__(dtype, copy)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __eq__(self, other: object) -> NoReturn:
        # Python's default would call `a[0] == 1` false, whatever is there.
        raise TypeError("an Array has no arithmetic or comparisons; compare its .numpy() or .item()")

    def __reduce__(self) -> Any:
        return array, (self.numpy(), None, self._gpu)

    def __repr__(self) -> str:
        options = np.get_printoptions()
        is_short = self.size <= options["threshold"]
        values = self.numpy() if is_short else _corners(self, options["edgeitems"])
        text = np.array2string(values, separator=", ", prefix="cupola.array(", threshold=None if is_short else 0)
        shape = "" if is_short and (self.size or self.ndim == 1) else f", shape={self.shape}"
        return f"cupola.array({text}{shape}, dtype={self.dtype})"

    @property
    def _gpu(self) -> int | None:
        return self.device_id if self.device_id >= 0 else None

    def _with(self, layout: _StridedLayout) -> Array:
        return cast("Array", self.view(layout))


def _extents(shape: Shape) -> tuple[int, ...]:
    return tuple(map(operator.index, shape)) if isinstance(shape, Iterable) else (operator.index(shape),)


def _without_ellipsis(key: tuple[Index, ...], ndim: int) -> list[int | slice | None]:
    indexed = sum(item is not None and item is not ... for item in key)
    if indexed > ndim or sum(item is ... for item in key) > 1:
        raise IndexError(f"too many indexes for an array with {ndim} axes")
    items: list[int | slice | None] = []
    for item in key:
        if item is ...:
            items += [slice(None)] * (ndim - indexed)
        elif item is None or isinstance(item, slice):
            items.append(item)
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            items.append(int(item))
        else:
            raise TypeError(f"an Array takes ints, slices, None and ... as indexes, not {type(item).__name__}")
    return items


def _corners(whole: Array, edge: int, axis: int = 0) -> NDArray[Any]:
    """What NumPy prints of a large array, with one more element on each long axis to stand for the dots."""
    if axis == whole.ndim:
        return whole.numpy()
    parts = (
        [slice(None)] if whole.shape[axis] <= 2 * edge + 1 else [slice(edge + 1), slice(whole.shape[axis] - edge, None)]
    )
    return np.concatenate([_corners(whole[(slice(None),) * axis + (part,)], edge, axis + 1) for part in parts], axis)


def _element_type(dtype: _types.DType) -> np.dtype[Any]:
    given = _numpy_dtype(dtype)
    if given.kind in "mMUT" or given.type in (np.longdouble, np.clongdouble) or given.subdtype or not given.itemsize:
        raise TypeError(f"a GPU has no type for {given}; convert the values to numbers or to a struct of them")
    # `isnative` overlooks the arrays inside a record.
    return given.newbyteorder("=") if given.names or not given.isnative else given


def _is_exporter(values: object) -> bool:
    return not isinstance(values, np.ndarray | np.generic) and (
        hasattr(values, "__dlpack__") or hasattr(values, "__cuda_array_interface__")
    )


def _on_host(values: Any, dtype: _types.DType | None) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("an Array has no mask; pass the masked array's filled()")
    values = from_dlpack(values).numpy() if _is_exporter(values) else values
    given = np.asarray(values, None if dtype is None else _element_type(dtype))
    return given.astype(_element_type(given.dtype), order="C", copy=False)


def _bytes_of(values: NDArray[Any]) -> NDArray[np.uint8]:
    return values.reshape(-1).view(np.uint8)


def _of_view(view: StridedMemoryView, members: list[tuple[int, str]]) -> Array:
    """A struct becomes a record of its numbers, or plain bytes where those are not known."""
    if view._has_dtype:
        return cast("Array", Array._of(view))
    fields = {
        "names": [f"f{index}" for index in range(len(members))],
        "offsets": [offset for offset, _ in members],
        "formats": [_numpy_dtype(name) for _, name in members],
        "itemsize": view._layout.itemsize,
    }
    record = np.dtype(cast("Any", fields) if members else f"V{view._layout.itemsize}")
    return cast("Array", Array._of(view.view(dtype=record)))


def from_dlpack(values: _types.Array) -> Array:
    """Another library's array as an Array over the same memory, which it keeps alive."""
    on_cpu = hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] == 1
    return cast("Array", Array.from_any_interface(values, -1 if on_cpu else _LEGACY_STREAM))


def empty(shape: Shape, dtype: _types.DType = "float64", device: _types.DeviceLike | None = None) -> Array:
    """An array in C order whose elements are not set, by default on the current GPU."""
    return cast("Array", Array._new(_extents(shape), _element_type(dtype), device))


def full(shape: Shape, value: Any, dtype: _types.DType | None = None, device: _types.DeviceLike | None = None) -> Array:
    """An array with `value` in every element. Without `dtype` it has the type that NumPy gives the value."""
    element = _on_host(value, dtype)
    if element.ndim:
        raise ValueError(f"value must be a single element, not one of shape {element.shape}")
    return cast("Array", Array._new(_extents(shape), element.dtype, device, _bytes_of(element), is_repeated=True))


def zeros(shape: Shape, dtype: _types.DType = "float64", device: _types.DeviceLike | None = None) -> Array:
    """An array of zeros."""
    return full(shape, np.zeros((), _element_type(dtype)), device=device)


def array(values: Any, dtype: _types.DType | None = None, device: _types.DeviceLike | None = None) -> Array:
    """A copy of a list, a number or any library's array, in C order and the GPU's byte order."""
    if _is_exporter(values):
        values = from_dlpack(values)
        is_same_type = dtype is None or _element_type(dtype) == values.dtype
        if is_same_type and values.is_device_accessible and values._layout.is_contiguous_c:
            result = empty(values.shape, values.dtype, values._gpu if device is None else device)
            result.copy_from(values, None, blocking=True)
            return result
    host = _on_host(values, dtype)
    return cast("Array", Array._new(host.shape, host.dtype, device, _bytes_of(host)))
