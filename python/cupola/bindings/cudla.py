"""cuDLA, which drives the deep learning accelerator of a Jetson or DRIVE board. A failed call raises CudlaError."""

# ruff: noqa: F821 (populate() defines most names)
from . import _native, _records
from ._errors import CudlaError as CudlaError

_native.populate("cudla", globals())
__getattr__, __dir__ = _records.dtype_attributes(globals())

# For each list of descriptors, the attribute that gives its length.
_LENGTHS = {
    ModuleAttributeType.INPUT_TENSOR_DESCRIPTORS: ModuleAttributeType.NUM_INPUT_TENSORS,
    ModuleAttributeType.OUTPUT_TENSOR_DESCRIPTORS: ModuleAttributeType.NUM_OUTPUT_TENSORS,
    ModuleAttributeType.OUTPUT_TASK_STATISTICS_DESCRIPTORS: ModuleAttributeType.NUM_OUTPUT_TASK_STATISTICS,
}


def check_status(status: int) -> None:
    """Raises the CudlaError for a status other than success."""
    if status:
        raise CudlaError(status)


def module_get_attributes(h_module: int, attr_type: int) -> int | list[ModuleTensorDescriptor]:
    """How many tensors of one kind the module has, or a descriptor of each."""
    attribute, value = ModuleAttributeType(attr_type), ModuleAttribute()
    if attribute not in _LENGTHS:
        _module_get_attributes(h_module, attribute, value)
        return value.num_input_tensors
    _module_get_attributes(h_module, _LENGTHS[attribute], value)
    descriptors = _native.allocate(ModuleTensorDescriptor, value.num_input_tensors)
    if not descriptors._count:
        return []
    value.input_tensor_desc = descriptors.ptr
    _module_get_attributes(h_module, attribute, value)
    size = len(bytes(ModuleTensorDescriptor()))
    return [ModuleTensorDescriptor.from_ptr(descriptors.ptr + size * index) for index in range(descriptors._count)]
