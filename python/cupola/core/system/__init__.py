"""What the machine's GPUs are and are doing, through NVML. Nothing here starts a CUDA context."""

from importlib import import_module as _import

from cupola._lazy import public_names as _public_names
from cupola._system import Device as Device
from cupola._system import NvlinkInfo as NvlinkInfo
from cupola._system import get_driver_branch as get_driver_branch
from cupola._system import get_kernel_mode_driver_version as get_kernel_mode_driver_version
from cupola._system import get_num_devices as get_num_devices
from cupola._system import get_nvml_version as get_nvml_version
from cupola._system import get_p2p_status as get_p2p_status
from cupola._system import get_process_name as get_process_name
from cupola._system import get_topology_common_ancestor as get_topology_common_ancestor
from cupola._system import get_user_mode_driver_version as get_user_mode_driver_version
from cupola._system import register_events as register_events

CUDA_BINDINGS_NVML_IS_COMPATIBLE = True

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.core.system import exceptions as exceptions
    from cupola.core.system import typing as typing
    from cupola.core.system.exceptions import *  # noqa: F403
else:
    # The exceptions bring the low-level bindings with them, which a program that meets no error need not load.
    def __getattr__(name: str) -> object:
        if name in ("exceptions", "typing"):
            return _import(f"{__name__}.{name}")
        if name == "__all__":
            return _public_names(globals()) + __getattr__("exceptions").__all__
        if name.endswith("Error"):
            return getattr(__getattr__("exceptions"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__"), "exceptions", "typing"})


del TYPE_CHECKING
