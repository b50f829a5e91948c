"""Which module of Cupola's stands for each of NVIDIA's."""

_LIBRARIES = ["driver", "runtime", "nvrtc", "nvjitlink", "nvvm", "nvfatbin", "cufile", "nvml", "cudla"]

#: The module itself, or "module:function" for a function that fills an empty one.
ALIASES = {
    **{f"cuda.bindings.{name}": f"cupola.bindings.{name}" for name in [*_LIBRARIES, "utils"]},
    **{f"cuda.bindings.cy{name}": "cupola._compat.capsules:fill" for name in ["driver", "runtime", "nvrtc"]},
    **{f"cuda.bindings._internal.{name}": "cupola._compat.bindings:fill_internal" for name in _LIBRARIES[2:]},
    **{f"cuda.core.{name}": f"cupola.core.{name}" for name in ["typing", "checkpoint"]},
}

# Libraries import cuda.core's classes from the private modules that define them. Each of these offers them all.
_CORE = ("cupola._compat.core", "cupola.core", "cupola._core", "cupola.core.utils", "cupola.core.typing")
_CORE_MODULES = """
    _context _device _device_resources _dlpack _event _graphics _host _kernel_arg_handler _launch_config _launcher
    _layout _linker _memory _memory._buffer _memory._copy_enums _memory._copy_ops _memory._device_memory_resource
    _memory._graph_memory_resource _memory._ipc _memory._legacy _memory._managed_buffer _memory._managed_memory_ops
    _memory._managed_memory_resource _memory._memory_pool _memory._pinned_memory_resource
    _memory._virtual_memory_resource _memoryview _module _program _stream _tensor_map _utils _utils.cuda_utils
    _utils.version _version
"""
# The other packages' private modules offer that package's names, and those of the sources that follow.
_PRIVATE = {
    "core.graph": ("_graph_builder _graph_definition _graph_node _subclasses", ()),
    "core.system": ("_device _system _system_events", ("cupola._system",)),
    "core.texture": ("_array _mipmapped_array _surface _texture", ()),
    "core.utils": ("_program_cache", ()),
    "bindings": ("_version", ()),
    "pathfinder": (
        """
        _binaries _binaries.find_nvidia_binary_utility _dynamic_libs _dynamic_libs.load_dl_common
        _dynamic_libs.load_nvidia_dynamic_lib _headers _headers.find_nvidia_headers _headers.supported_nvidia_headers
        _static_libs _static_libs.find_bitcode_lib _static_libs.find_static_lib _utils _utils.env_vars _version
        """,
        (),
    ),
}

#: Modules of their own, which take each name from the first of these sources that has it.
VIEWS: dict[str, tuple[str, ...]] = {
    "cuda.pathfinder": ("cupola.pathfinder", "cupola._compat.pathfinder"),
    "cuda.bindings": ("cupola.bindings",),
    "cuda.bindings._internal": (),
    "cuda.bindings._internal.utils": ("cupola._compat.bindings",),
    "cuda.bindings._internal._fast_enum": ("cupola._compat.bindings",),
    "cuda.core": ("cupola.core",),
    **{f"cuda.core.{name}": (f"cupola.core.{name}",) for name in ["graph", "system", "texture", "utils"]},
    **{f"cuda.core.system.{name}": (f"cupola.core.system.{name}",) for name in ["exceptions", "typing"]},
    **{f"cuda.core.{name}": _CORE for name in _CORE_MODULES.split()},
    **{
        f"cuda.{package}.{name}": (f"cupola.{package}", *more)
        for package, (names, more) in _PRIVATE.items()
        for name in names.split()
    },
}
