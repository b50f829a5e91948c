"""NVML's errors: the very classes of `cupola.bindings.nvml`."""

from cupola._lazy import export as _export
from cupola.bindings.nvml import AlreadyInitializedError as AlreadyInitializedError
from cupola.bindings.nvml import ArgumentVersionMismatchError as ArgumentVersionMismatchError
from cupola.bindings.nvml import CorruptedInforomError as CorruptedInforomError
from cupola.bindings.nvml import DeprecatedError as DeprecatedError
from cupola.bindings.nvml import DriverNotLoadedError as DriverNotLoadedError
from cupola.bindings.nvml import FreqNotSupportedError as FreqNotSupportedError
from cupola.bindings.nvml import FunctionNotFoundError as FunctionNotFoundError
from cupola.bindings.nvml import GpuIsLostError as GpuIsLostError
from cupola.bindings.nvml import GpuNotFoundError as GpuNotFoundError
from cupola.bindings.nvml import InsufficientPowerError as InsufficientPowerError
from cupola.bindings.nvml import InsufficientResourcesError as InsufficientResourcesError
from cupola.bindings.nvml import InsufficientSizeError as InsufficientSizeError
from cupola.bindings.nvml import InUseError as InUseError
from cupola.bindings.nvml import InvalidArgumentError as InvalidArgumentError
from cupola.bindings.nvml import InvalidStateError as InvalidStateError
from cupola.bindings.nvml import IrqIssueError as IrqIssueError
from cupola.bindings.nvml import LibraryNotFoundError as LibraryNotFoundError
from cupola.bindings.nvml import LibRmVersionMismatchError as LibRmVersionMismatchError
from cupola.bindings.nvml import MemoryError as MemoryError
from cupola.bindings.nvml import NoDataError as NoDataError
from cupola.bindings.nvml import NoPermissionError as NoPermissionError
from cupola.bindings.nvml import NotFoundError as NotFoundError
from cupola.bindings.nvml import NotReadyError as NotReadyError
from cupola.bindings.nvml import NotSupportedError as NotSupportedError
from cupola.bindings.nvml import NvmlError as NvmlError
from cupola.bindings.nvml import NvmlMemoryError as NvmlMemoryError
from cupola.bindings.nvml import NvmlTimeoutError as NvmlTimeoutError
from cupola.bindings.nvml import OperatingSystemError as OperatingSystemError
from cupola.bindings.nvml import ResetRequiredError as ResetRequiredError
from cupola.bindings.nvml import ResetTypeNotSupportedError as ResetTypeNotSupportedError
from cupola.bindings.nvml import TimeoutError as TimeoutError
from cupola.bindings.nvml import UninitializedError as UninitializedError
from cupola.bindings.nvml import UnknownError as UnknownError
from cupola.bindings.nvml import VgpuEccNotSupportedError as VgpuEccNotSupportedError

_export(globals(), {})
