"""NVIDIA's real wheels of both majors, which `make setup` installs, and NVIDIA's finder beside ours."""

import json
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import ON_GPU, run_python

SITES = {12: Path(sys.prefix, "cuda12"), 13: Path(sysconfig.get_path("purelib"))}

needs_setup = pytest.mark.skipif(ON_GPU and not SITES[12].exists(), reason="needs the wheels of `make setup`")

COMPILE = """
    def compile_with_headers():
        nvrtc = ctypes.CDLL("", handle=pf.load_nvidia_dynamic_lib("nvrtc")._handle_uint)
        program, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
        source = b"#include <cuda_fp16.h>\\n#include <cuda/std/cstdint>\\n__global__ void k(cuda::std::int8_t, half) {}"
        options = [b"-I" + os.fsencode(folder) for folder in pf.toolkit().include_dirs]
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"k.cu", 0, None, None)
        status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
        nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        return [status, major.value, (major.value, minor.value) == pf.toolkit().version[:2]]
"""

PARTS = """[
    *(pf.load_nvidia_dynamic_lib(name).abs_path for name in ["nvrtc", "nvvm", "nvJitLink", "cudart"]),
    *(pf.find_nvidia_header_directory(name) for name in ["cudart", "cccl", "nvvm"]),
    pf.find_bitcode_lib("device"),
]"""


@needs_setup
@pytest.mark.parametrize("major", [12, 13])
def test_the_driver_picks_a_major_whose_parts_compile_together(machine, major):
    driver = f"int cuDriverGetVersion(int* version) {{ *version = {major}040; return 0; }}"
    machine.library("usr/lib/libcuda.so.1", driver)
    after = f"{COMPILE}\n    sys.path += [{str(SITES[13])!r}, {str(SITES[12])!r}]"
    (compiled, parts), warned = machine.evaluate(f"[compile_with_headers(), {PARTS}]", after=after)
    assert compiled == [0, major, True]
    assert [path for path in parts if not path.startswith(f"{SITES[major]}/nvidia/")] == []
    assert warned == []


@needs_setup
def test_a_mix_of_real_wheels_is_warned_of_once(machine):
    (machine.root / "site/nvidia").mkdir(parents=True)
    (machine.root / "site/nvidia/cuda_nvrtc").symlink_to(SITES[12] / "nvidia/cuda_nvrtc")
    nvrtc = machine.root / "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
    after = f"ctypes.CDLL({str(nvrtc)!r}); sys.path.append({str(SITES[13])!r})"
    find = '[pf.locate_nvidia_header_directory.__wrapped__("cudart").abs_path for _ in range(2)][0]'
    headers, [warning] = machine.evaluate(find, after=after)
    assert headers == str(SITES[13] / "nvidia/cu13/include")
    assert "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 (12.4)" in warning
    assert f"{headers} (13.5" in warning


ASK = """
    import importlib, json, site, sys
    pf = importlib.import_module(sys.argv[1])
    site.getsitepackages = lambda: [sys.argv[2]]
    sys.path.insert(0, sys.argv[2])
    answers = {name: pf.load_nvidia_dynamic_lib(name) for name in ["cudart", "nvrtc", "nvJitLink", "nvvm"]}
    answers |= {f"{name}.h": pf.locate_nvidia_header_directory(name) for name in ["cudart", "cccl", "nvrtc", "nvvm"]}
    answers |= {"device": pf.locate_bitcode_lib("device")}
    if sys.argv[3] == "13":  # The wheels of CUDA 12.4 do not have it.
        answers |= {"cudadevrt": pf.locate_static_lib("cudadevrt")}
    print(json.dumps({name: [answer.abs_path, answer.found_via] for name, answer in answers.items()}))
"""


@needs_setup
@pytest.mark.parametrize("major", [12, 13])
def test_nvidias_finder_gives_the_same_answers(major):
    ours, theirs = (
        json.loads(
            run_python(f"{root}.pathfinder", SITES[major], major, code=ASK, env={"CUPOLA_CUDA_ROOT": None}).stdout
        )
        for root in ["cupola", "cuda"]
    )
    assert ours == theirs


def test_nvidias_finder_knows_the_same_libraries_in_the_same_folders(machine):
    from cuda.pathfinder._dynamic_libs.descriptor_catalog import DESCRIPTOR_CATALOG

    expected = {}
    for row in (each for each in DESCRIPTOR_CATALOG if each.linux):
        folder = f"site/{row.linux.site_packages[0]}" if row.linux.site_packages else "usr/lib"
        expected[row.name] = f"{folder}/{row.linux.sonames[0]}"
    tiny = machine.library("libtiny.so").read_bytes()
    for path in expected.values():
        machine.write(path, tiny)
    paths, _ = machine.evaluate(f"{{name: pf.load_nvidia_dynamic_lib(name).abs_path for name in {list(expected)}}}")
    assert paths == expected
