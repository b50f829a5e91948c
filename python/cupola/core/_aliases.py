"""The alias that needs the low-level bindings, apart so that the enums can be imported without them."""

from cupola.bindings.driver import CUdeviceptr

DevicePointerType = CUdeviceptr | int | None
