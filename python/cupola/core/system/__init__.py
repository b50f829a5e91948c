"""What the machine's GPUs are and are doing, through NVML. Nothing here starts a CUDA context."""

# ruff: noqa: F405
from cupola._lazy import defer as _defer
from cupola._system import (
    get_driver_branch,
    get_kernel_mode_driver_version,
    get_num_devices,
    get_nvml_version,
    get_p2p_status,
    get_process_name,
    get_topology_common_ancestor,
    get_user_mode_driver_version,
    register_events,
)
from cupola.core.system._device import Device, NvlinkInfo

CUDA_BINDINGS_NVML_IS_COMPATIBLE = True

__all__ = [
    "CUDA_BINDINGS_NVML_IS_COMPATIBLE",
    "AlreadyInitializedError",
    "ArgumentVersionMismatchError",
    "CorruptedInforomError",
    "DeprecatedError",
    "Device",
    "DriverNotLoadedError",
    "FreqNotSupportedError",
    "FunctionNotFoundError",
    "GpuIsLostError",
    "GpuNotFoundError",
    "InUseError",
    "InsufficientPowerError",
    "InsufficientResourcesError",
    "InsufficientSizeError",
    "InvalidArgumentError",
    "InvalidStateError",
    "IrqIssueError",
    "LibRmVersionMismatchError",
    "LibraryNotFoundError",
    "MemoryError",
    "NoDataError",
    "NoPermissionError",
    "NotFoundError",
    "NotReadyError",
    "NotSupportedError",
    "NvlinkInfo",
    "NvmlError",
    "OperatingSystemError",
    "ResetRequiredError",
    "ResetTypeNotSupportedError",
    "TimeoutError",
    "UninitializedError",
    "UnknownError",
    "VgpuEccNotSupportedError",
    "get_driver_branch",
    "get_kernel_mode_driver_version",
    "get_num_devices",
    "get_nvml_version",
    "get_p2p_status",
    "get_process_name",
    "get_topology_common_ancestor",
    "get_user_mode_driver_version",
    "register_events",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.core.system import exceptions as exceptions
    from cupola.core.system import typing as typing
    from cupola.core.system.exceptions import *  # noqa: F403
del TYPE_CHECKING

# The exceptions bring the low-level bindings with them, which a program that meets no error need not load.
_defer(
    globals(),
    {name: "cupola.core.system.exceptions" for name in __all__ if name.endswith("Error")}
    | {name: f"cupola.core.system.{name}" for name in ("exceptions", "typing")},
)
