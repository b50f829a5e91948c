"""The NVML functions whose arguments are more than the tables can describe."""

from collections.abc import Sequence

from . import nvml
from ._errors import nvml_error


def check_status(status: int) -> int:
    """Raises the NvmlError for a status other than success."""
    if status:
        raise nvml_error(status)
    return 0


def check_status_size(status: int) -> int:
    """The same, but accepts the status with which NVML answers a query for a size."""
    return 0 if status == nvml.Return.ERROR_INSUFFICIENT_SIZE else check_status(status)


def _field_values(values: "nvml.FieldValue | Sequence[int | tuple[int, int]]") -> "nvml.FieldValue":
    if isinstance(values, nvml.FieldValue):
        return values
    if not isinstance(values, Sequence):
        raise TypeError(f"values must be a FieldValue or a list of field ids, not {type(values).__name__}")
    fields = nvml.FieldValue(len(values))
    for field, value in zip(fields, values, strict=True):
        field.field_id, field.scope_id = value if isinstance(value, tuple) else (value, 0)
    return fields


def device_get_field_values(
    device: int, values: "nvml.FieldValue | Sequence[int | tuple[int, int]]"
) -> "nvml.FieldValue":
    """Reads fields, each given as an id or as (id, scope). Each result has a status of its own."""
    fields = _field_values(values)
    if len(fields):
        nvml._device_get_field_values(device, len(fields), fields)
    return fields


def device_clear_field_values(device: int, values: "nvml.FieldValue | Sequence[int | tuple[int, int]]") -> None:
    """Resets fields, each given as an id or as (id, scope)."""
    fields = _field_values(values)
    if len(fields):
        nvml._device_clear_field_values(device, len(fields), fields)


def device_get_handle_by_uuidv(type: int, uuid: bytes) -> int:
    """The device with this UUID, which is text or 16 bytes as the UUIDType says."""
    request = nvml.UUID_v1()
    request.type = nvml.UUIDType(type)
    if type == nvml.UUIDType.BINARY:
        request.value.bytes = uuid
    else:
        request.value.str = uuid
    return nvml._device_get_handle_by_uuidv(request)


def device_read_prm_counters_v1(device: int, counters: "nvml.PRMCounter_v1") -> "nvml.PRMCounter_v1":
    """Fills in the values of the counters, and returns them."""
    request = nvml.PRMCounterList_v1()
    request.counters = counters
    nvml._device_read_prm_counters_v1(device, request)
    memoryview(counters)[:] = memoryview(request.counters or counters)
    return counters


def device_read_write_prm_v1(device: int, in_data: bytes) -> tuple[int, bytes]:
    """Sends a PRM register access in TLV form. Returns its status and the answer."""
    request = nvml.PRMTLV_v1()
    request.in_data = in_data
    nvml._device_read_write_prm_v1(device, request)
    return request.status, bytes(request.out_data)


def system_event_set_wait(event_set: int, timeout_ms: int, buffer_size: int) -> "nvml.SystemEventData_v1":
    """Waits for system events, and returns at most `buffer_size` of them."""
    request = nvml.SystemEventSetWaitRequest_v1()
    request.set, request.timeoutms, request.data = event_set, timeout_ms, nvml.SystemEventData_v1(buffer_size)
    nvml._system_event_set_wait(request)
    request.data_size = request.num_event
    return request.data or nvml.SystemEventData_v1(0)
