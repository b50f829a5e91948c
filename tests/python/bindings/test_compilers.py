"""The real NVRTC, NVVM, nvJitLink and nvFatbin, through cuda-bindings and through Cupola."""

import importlib

import pytest

from cupola.bindings import SizeError, StatusError, nvjitlink, nvrtc, nvvm
from cupola.core import Program

SOURCE = b'#include "a.h"\ntemplate <class T> __global__ void fill(T* out) { *out = VALUE; }'


def module(root, name):
    return importlib.import_module(f"{root}.bindings.{name}")


def compile_ptx(root):
    nvrtc = module(root, "nvrtc")
    _, program = nvrtc.nvrtcCreateProgram(SOURCE, b"fill.cu", 1, [b"#define VALUE 42"], [b"a.h"])
    nvrtc.nvrtcAddNameExpression(program, b"fill<int>")
    assert nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=compute_80"]) == (0,)
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    assert nvrtc.nvrtcGetPTX(program, ptx) == (0,)
    name = nvrtc.nvrtcGetLoweredName(program, b"fill<int>")[1]
    assert (nvrtc.nvrtcDestroyProgram(program), int(program)) == ((0,), 0)
    return ptx, name


def link_and_bundle(root, ptx):
    nvjitlink, nvfatbin = module(root, "nvjitlink"), module(root, "nvfatbin")
    linker = nvjitlink.create(1, ["-arch=sm_80"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "fill.ptx")
    nvjitlink.complete(linker)
    cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, cubin)
    nvjitlink.destroy(linker)
    bundle = nvfatbin.create([], 0)
    nvfatbin.add_cubin(bundle, cubin, len(cubin), "80", "fill")
    fatbin = bytearray(nvfatbin.size(bundle))
    nvfatbin.get(bundle, fatbin)
    nvfatbin.destroy(bundle)
    return cubin, fatbin


def test_source_to_fatbin_gives_the_same_bytes():
    ptx, name = compile_ptx("cupola")
    assert (ptx, name) == compile_ptx("cuda") and name in ptx and b"42" in ptx
    cubin, fatbin = link_and_bundle("cupola", ptx)
    assert (cubin, fatbin) == link_and_bundle("cuda", ptx) and cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize("root", ["cuda", "cupola"])
def test_failures_raise_with_the_status(root):
    nvjitlink, nvvm, nvfatbin = (module(root, name) for name in ("nvjitlink", "nvvm", "nvfatbin"))
    with pytest.raises(nvjitlink.nvJitLinkError, match=r"^ERROR_UNRECOGNIZED_OPTION \(1\)$"):
        nvjitlink.create(1, ["-nonsense"])
    with pytest.raises(nvfatbin.nvFatbinError) as caught:
        nvfatbin.destroy(0)
    assert caught.value.status == nvfatbin.Result.ERROR_NULL_POINTER
    program = nvvm.create_program()
    with pytest.raises(nvvm.nvvmError, match=r"^ERROR_NO_MODULE_IN_PROGRAM \(8\)$"):
        nvvm.compile_program(program, 0, [])
    for buffer, name, error in [
        (None, "a", nvvm.nvvmError if root == "cuda" else ValueError),
        ("a", "a", ValueError),
        (b"a", b"a", TypeError),
    ]:
        with pytest.raises(error):
            nvvm.add_module_to_program(program, buffer, 1, name)
    with pytest.raises(ValueError):
        nvvm.get_program_log(program, b"read-only")
    nvvm.destroy_program(program)


def test_a_buffer_too_short_for_the_result_is_refused():
    program = nvrtc.checked.nvrtcCreateProgram("not C++", None, 0, None, None)
    with pytest.raises(StatusError, match=r"^NVRTC_ERROR_COMPILATION: nvrtcCompileProgram\("):
        nvrtc.checked.nvrtcCompileProgram(program, 0, [])
    size = nvrtc.checked.nvrtcGetProgramLogSize(program)
    with pytest.raises(SizeError, match=f"'log' holds 4 bytes, and the call needs {size}"):
        nvrtc.nvrtcGetProgramLog(program, bytearray(4))
    nvrtc.checked.nvrtcDestroyProgram(program)


def test_options_fewer_than_their_count_are_refused():
    with pytest.raises(SizeError, match="'options' holds 0 elements"):
        nvjitlink.create(1, 0)
    with pytest.raises(TypeError, match="'options' at index 0 must be a str, not int"):
        nvvm.compile_program(0, 1, [3])


def test_bundled_headers_are_described():
    if nvrtc.checked.nvrtcVersion() < (13, 3):
        pytest.skip("bundled headers came with NVRTC 13.3")
    status, info, _ = nvrtc.nvrtcGetBundledHeadersInfo()
    assert (status, info.cudaVersionMajor) == (0, nvrtc.nvrtcVersion()[1] * info.available)


@pytest.mark.parametrize("from_file", [False, True])
def test_a_failed_link_names_an_input_whose_name_python_has_freed(from_file, tmp_path):
    source = "__device__ int f(int); __global__ void k(int* x) { *x = f(1); }"
    code = Program(source, options={"arch": "sm_90", "relocatable_device_code": True}).compile("cubin").code
    path = tmp_path / "the-first-input.cubin"
    path.write_bytes(code)
    linker = nvjitlink.create(2, ["-arch=sm_90", "-no-cache"])
    if from_file:
        nvjitlink.add_file(linker, nvjitlink.InputType.CUBIN, f"{tmp_path}/{path.name}")
    else:
        nvjitlink.add_data(linker, nvjitlink.InputType.CUBIN, code, len(code), f"{tmp_path}/{path.name}")
    reused = [b"Z" * size for size in range(10, 300) for _ in range(100)]
    with pytest.raises(nvjitlink.nvJitLinkError):
        nvjitlink.complete(linker)
    log = bytearray(nvjitlink.get_error_log_size(linker))
    nvjitlink.get_error_log(linker, log)
    nvjitlink.destroy(linker)
    assert bytes(path) in log and reused
