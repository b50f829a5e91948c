"""NVML, which monitors and manages GPUs. A failed call raises a subclass of NvmlError."""

from . import _errors, _native, _records
from ._errors import NvmlError as NvmlError
from ._nvml import check_status as check_status
from ._nvml import check_status_size as check_status_size
from ._nvml import device_clear_field_values as device_clear_field_values
from ._nvml import device_get_field_values as device_get_field_values
from ._nvml import device_get_handle_by_uuidv as device_get_handle_by_uuidv
from ._nvml import device_read_prm_counters_v1 as device_read_prm_counters_v1
from ._nvml import device_read_write_prm_v1 as device_read_write_prm_v1
from ._nvml import system_event_set_wait as system_event_set_wait

_native.populate("nvml", globals())
_errors.define_nvml_errors(globals())
__getattr__, __dir__ = _records.dtype_attributes(globals())
