"""What a Cython module needs at run time when it was compiled against `cydriver.pxd` and its siblings.

That is a dict of capsules, each holding a C function and named with Cython's spelling of its signature.
"""

import ctypes
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from cupola.bindings import _native, nvrtc
from cupola.bindings._base import Enum
from cupola.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# Capsules copy neither their names nor their functions.
_kept: list[object] = []

# What a function gives that cannot be found: "needs a newer driver" or "internal error".
_MISSING = {"driver": 36, "runtime": 36, "nvrtc": 11}
# NVIDIA's .pxd files define these types themselves, so Cython gives them its own prefix.
_DEFINED_IN_PXD = re.compile(
    r"(EGL|GL|Vdp).*|CUGLDeviceList|CUegl.*|cudaEgl.*|cudaGLDeviceList|cuda(KernelNode|Stream)Attr(ID|Value)"
)
# The runtime's other types are tags, unless they end in _t.
_TYPEDEFS = re.compile(
    r"cuda(AsyncCallback|DevResource|DevSmResourceGroupParams|Log.*"
    r"|Graph(ConditionalHandle|EdgeData|ExecUpdateResultInfo|InstantiateParams))|.*_t"
)

# The .pxd files have these too, which Python does not get. Each stands under the library's own name for it.
_ONLY_IN_C = {
    "driver": {
        "cuCtxCreate_v2": "cuCtxCreate_v2(CUcontext* a, unsigned int b, CUdevice c)",
        "cuCtxCreate_v3": "cuCtxCreate_v3(CUcontext* a, CUexecAffinityParam* b, int c, unsigned int d, CUdevice e)",
        "cuGLCtxCreate_v2": "cuGLCtxCreate(CUcontext* a, unsigned int b, CUdevice c)",
        "cuGLInit": "cuGLInit()",
        "cuGLMapBufferObject_v2": "cuGLMapBufferObject(CUdeviceptr* a, size_t* b, GLuint c)",
        "cuGLMapBufferObjectAsync_v2": "cuGLMapBufferObjectAsync(CUdeviceptr* a, size_t* b, GLuint c, CUstream d)",
        "cuGLRegisterBufferObject": "cuGLRegisterBufferObject(GLuint a)",
        "cuGLSetBufferObjectMapFlags": "cuGLSetBufferObjectMapFlags(GLuint a, unsigned int b)",
        "cuGLUnmapBufferObject": "cuGLUnmapBufferObject(GLuint a)",
        "cuGLUnmapBufferObjectAsync": "cuGLUnmapBufferObjectAsync(GLuint a, CUstream b)",
        "cuGLUnregisterBufferObject": "cuGLUnregisterBufferObject(GLuint a)",
        "cuProfilerInitialize": "cuProfilerInitialize(const char* a, const char* b, CUoutput_mode c)",
        "cuStreamGetCaptureInfo_v2": "cuStreamGetCaptureInfo_v2(CUstream a, CUstreamCaptureStatus* b, cuuint64_t* c, "
        "CUgraph* d, const CUgraphNode** e, size_t* f)",
    },
    "runtime": {
        "cudaFuncGetName": "cudaFuncGetName(const char** a, const void* b)",
        "cudaFuncGetParamInfo": "cudaFuncGetParamInfo(const void* a, size_t b, size_t* c, size_t* d)",
    },
}


def _symbol(library: str, name: str) -> int:
    try:
        path = load_nvidia_dynamic_lib("cuda" if library == "driver" else "cudart").abs_path
    except DynamicLibNotFoundError:
        return 0
    return ctypes.cast(getattr(ctypes.CDLL(path), name, 0), ctypes.c_void_p).value or 0


def c_functions(library: ModuleType) -> Iterator[tuple[str, Callable[..., Any], str]]:
    """Each function of a binding, with its C name and its C prototype."""
    for function in vars(library).values():
        if type(function) is type(nvrtc.nvrtcVersion):
            prototype = _native.prototype(function)
            name = prototype.partition("(")[0].split()[-1].lstrip("*")
            yield function.__name__ if function.__name__ in name else name, function, prototype


def _spell(c_type: str, library: ModuleType) -> str:
    short = library.__name__.rpartition(".")[2]
    words = c_type.replace("*", " ").split()
    name = " ".join(word for word in words if word != "const").replace("long long", "PY_LONG_LONG")
    tag = ""
    if short == "runtime" and name.startswith("cuda") and not _TYPEDEFS.fullmatch(name):
        cls = getattr(library, name, None)
        tag = "enum " if isinstance(cls, type) and issubclass(cls, Enum) else "struct "
    if _DEFINED_IN_PXD.fullmatch(name):
        tag = tag if name == "cudaGLDeviceList" else ""
        name = f"__pyx_t_4cuda_8bindings_{len(short) + 2}cy{short}_{name}"
    return f"{tag}{name}{' const' * ('const' in words)} {'*' * c_type.count('*')}"


def _signature(prototype: str, library: ModuleType) -> str:
    # The .pxd files keep names that the header's macros replace, and make a function pointer with no typedef a void*.
    prototype = prototype.replace(
        "cudaLaunchAttribute", "cudaStreamAttr" if "Stream" in prototype else "cudaKernelNodeAttr"
    )
    prototype = re.sub(r"\w+ \(\*\)\(.*?\)", "void *", prototype)
    head, _, parameters = prototype.removesuffix(")").partition("(")
    result, *types = (_spell(re.sub(r"\w+$", "", each), library) for each in [head, *parameters.split(", ")] if each)
    return f"{result}({', '.join(each.rstrip() for each in types if each.strip()) or 'void'})"


def fill(module: ModuleType) -> None:
    """Give `cuda.bindings.cy<library>` its capsules. Cython takes them at import, so this loads the library."""
    short = module.__name__.rpartition(".cy")[2]
    library = import_module(f"cupola.bindings.{short}")
    status = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: _MISSING[short])
    _kept.append(status)
    address = _native.address
    capsules = {}

    def add(name: str, prototype: str, found: int) -> None:
        _kept.append(signature := _signature(prototype, library).encode())
        capsules[name] = _new_capsule(found or ctypes.cast(status, ctypes.c_void_p), signature, None)

    for symbol, call in _ONLY_IN_C.get(short, {}).items():
        result = "CUresult" if short == "driver" else "cudaError_t"
        add(call.partition("(")[0], f"{result} {call}", _symbol(short, symbol))
    for name, function, prototype in c_functions(library):
        try:
            found = address(function)
        except DynamicLibNotFoundError:
            # A machine with no driver must still import. The others have functions that give no status.
            if short != "driver":
                raise
            found, address = 0, lambda _: 0
        add(name, prototype, found)
    if short == "runtime":
        capsules["getLocalRuntimeVersion"] = capsules["cudaRuntimeGetVersion"]
    vars(module)["__pyx_capi__"] = capsules
