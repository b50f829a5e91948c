"""NVML, which monitors and manages GPUs. A failed call raises a subclass of NvmlError."""

# ruff: noqa: F821 (populate() defines most names)
import ctypes as _ctypes
from collections.abc import Sequence as _Sequence

from . import _errors, _native, _records
from ._errors import NvmlError as NvmlError

_native.populate("nvml", globals())
_errors.define_nvml_errors(globals())
__getattr__, __dir__ = _records.dtype_attributes(globals())
# The two counts of lists that cuda-bindings shows.
GpuFabricInfo_v4.num_cliques = GpuFabricInfo_v4._field_num_cliques  # type: ignore[attr-defined]
VgpuCreatablePlacementInfo_v1.count = VgpuCreatablePlacementInfo_v1._field_count  # type: ignore[attr-defined]


# The functions below have arguments that the tables cannot describe.
def check_status(status: int) -> int:
    """Raises the NvmlError for a status other than success."""
    if status:
        raise _errors.nvml_error(status)
    return 0


def check_status_size(status: int) -> int:
    """The same, but accepts the status with which NVML answers a query for a size."""
    return 0 if status == Return.ERROR_INSUFFICIENT_SIZE else check_status(status)


def _field_values(values: FieldValue | _Sequence[int | tuple[int, int]]) -> FieldValue:
    if isinstance(values, FieldValue):
        return values
    if not isinstance(values, _Sequence):
        raise TypeError(f"values must be a FieldValue or a list of field ids, not {type(values).__name__}")
    fields = FieldValue(len(values))
    for field, value in zip(fields, values, strict=True):
        field.field_id, field.scope_id = value if isinstance(value, tuple) else (value, 0)
    return fields


def device_get_field_values(device: int, values: FieldValue | _Sequence[int | tuple[int, int]]) -> FieldValue:
    """Reads fields, each given as an id or as (id, scope). Each result has a status of its own."""
    fields = _field_values(values)
    if len(fields):
        _device_get_field_values(device, len(fields), fields)
    return fields


def device_clear_field_values(device: int, values: FieldValue | _Sequence[int | tuple[int, int]]) -> None:
    """Resets fields, each given as an id or as (id, scope)."""
    fields = _field_values(values)
    if len(fields):
        _device_clear_field_values(device, len(fields), fields)


def device_get_handle_by_uuidv(type: int, uuid: bytes) -> int:
    """The device with this UUID, which is text or 16 bytes as the UUIDType says."""
    request = UUID_v1()
    request.type = UUIDType(type)
    if type == UUIDType.BINARY:
        request.value.bytes = uuid
    else:
        request.value.str = uuid
    return _device_get_handle_by_uuidv(request)


def device_read_prm_counters_v1(device: int, counters: PRMCounter_v1) -> PRMCounter_v1:
    """Fills in the values of the counters, and returns them."""
    request = PRMCounterList_v1()
    request.counters = counters
    _device_read_prm_counters_v1(device, request)
    memoryview(counters)[:] = memoryview(request.counters or counters)
    return counters


def device_read_write_prm_v1(device: int, in_data: bytes) -> tuple[int, bytes]:
    """Sends a PRM register access in TLV form. Returns its status and the answer."""
    request = PRMTLV_v1()
    request.in_data = in_data
    _device_read_write_prm_v1(device, request)
    return request.status, bytes(request.out_data)


def system_event_set_wait(event_set: int, timeout_ms: int, buffer_size: int) -> SystemEventData_v1:
    """Waits for system events, and returns at most `buffer_size` of them."""
    request = SystemEventSetWaitRequest_v1()
    request.set, request.timeoutms, request.data = event_set, timeout_ms, SystemEventData_v1(buffer_size)
    _system_event_set_wait(request)
    request._field_data_size = request.num_event
    return request.data or SystemEventData_v1(0)


def event_set_get_context_data_v1(set: int, index: int) -> bytes:
    """The data of one of the contexts that came with the set's latest event."""
    request = EventSetGetContextData_v1()
    data = _ctypes.create_string_buffer(event_set_get_context_info_v1(set, index).data_size)
    request.data, request.index, request.data_size = _ctypes.addressof(data), index, len(data)
    _event_set_get_context_data_v1(set, request)
    return data.raw[: request.data_size]
