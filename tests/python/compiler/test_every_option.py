"""Every option of every tool, with each value, against the real tool of each toolkit."""

import dataclasses
import itertools
import os
import re
import warnings
from pathlib import Path

import pytest

import cupola
from compiler_samples import IR
from cupola.core import CUDAError, Linker, LinkerOptions, Program, ProgramOptions
from toolkits import TOOLKITS, run_on_toolkit

SOURCE = """
__device__ int v;
extern "C" __global__ void k(float* x) { x[0] = x[1] / x[2]; x[3] = sqrtf(x[4]); x[5] = x[6] * x[7] + x[8]; }
"""
ARITHMETIC_IR = IR.replace("declare float @__nv_fabsf", "declare float @llvm.nvvm.sqrt.f").replace(
    "%same = call float @__nv_fabsf(float %value)",
    """%old = load float, float* %place
    %root = call float @llvm.nvvm.sqrt.f(float %value)
    %ratio = fdiv float %root, %old
    %product = fmul float %ratio, %value
    %same = fadd float %product, %old""",
)
# An option that is not here is a switch.
VALUES = {
    "name": ["a"],
    "arch": ["sm_90a", "compute_90"],
    "ptxas_options": ["-v", ["-O1", "-v"]],
    "max_register_count": [32],
    "define_macro": ["A", "A=1"],
    "undefine_macro": ["A"],
    "include_path": ["."],
    "pre_include": ["empty.h"],
    "std": ["c++03", "c++11", "c++14", "c++17", "c++20"],
    "optimization_info": ["inline"],
    "diag_error": [[177, 550]],
    "diag_suppress": [177],
    "diag_warn": [177],
    "split_compile": [0, 2],
    "split_compile_extended": [0, 2],
    "fdevice_time_trace": ["trace"],
    "frandom_seed": ["1", "abc"],
    "ofast_compile": ["0", "min", "mid", "max"],
    "create_pch": ["a.pch"],
    "use_pch": ["a.pch"],
    "pch_dir": ["."],
    "extra_sources": [None],
    "optimization_level": [0, 3],
    "kernels_used": [["k", "other"]],
    "variables_used": ["v"],
    "default_tile": [False],  # It does not suit this source. test_tile_ir.py has one.
    "tile_preview": ["simt"],
    "jump_table_density": [0, 101],
    "warning_as_error": ["reorder", ["reorder", "deprecated-declarations"]],
    "fmax_errors": [3],
    "extra_options": [None],
}
NEEDS = {"device_float128": {"arch": "sm_100"}, "numba_debug": {"debug": True}} | {
    name: {"std": "c++20", "enable_tile": name not in ("tile_only", "simt_only")}
    for name in ("enable_tile", "tile_only", "simt_only", "default_tile", "diagnose_implicit_tile_var", "tile_preview")
}
# The first of the tested toolkits to have the option. Older ones must refuse it in so many words.
SINCE = {
    (13, 0): "device_float128 fdevice_time_trace frandom_seed ofast_compile pch create_pch use_pch pch_dir "
    "pch_verbose pch_messages instantiate_templates_in_pch jump_table_density device_stack_protector",
    (13, 3): "use_bundled_headers numba_debug enable_tile tile_only simt_only default_tile tile_preview "
    "diagnose_implicit_tile_var fno_signed_zeros ffinite_math_only warn_conversion fmax_errors warn_reorder "
    "warning_as_error",
}
LINKER_SINCE = dict.fromkeys(["incremental", "ofast_compile", "jump_table_density"], (13, 0))
LINKER_SINCE |= dict.fromkeys(["nvvm_latest", "device_stack_protector"], (13, 3))
SIGNS = {"ftz": b".ftz.", "prec_div": b"div.rn.", "prec_sqrt": b"sqrt.rn.", "fma": b"fma.rn."}


def settings(kind):
    for field in dataclasses.fields(kind):
        for value in VALUES.get(field.name, [True, False]):
            yield field.name, value, {"arch": "sm_90", **NEEDS.get(field.name, {}), field.name: value}


def check_compilers():
    version = cupola.pathfinder.toolkit().version
    lacking = " ".join(names for since, names in SINCE.items() if version < since).split()
    tools = [(SOURCE, "c++", "cubin"), (SOURCE, "c++", "ltoir"), (IR, "nvvm", "ptx")]
    for (name, value, options), (source, language, target) in itertools.product(settings(ProgramOptions), tools):
        try:
            code = Program(source, language, options).compile(target).code
            assert code or name == "fdevice_syntax_only", (name, value, language)
        except Exception as error:
            too_old = name in lacking and re.search("unrecognized|unsupported|unknown arch|needs NVRTC", str(error))
            is_not_nvvms = isinstance(error, CUDAError) and re.search(f"by NVVM: ({name}|std)", str(error))
            assert too_old or is_not_nvvms or (name == "tile_only" and "compile to tileir" in str(error)), (
                name,
                value,
                error,
            )


def check_linker():
    relocatable = Program(SOURCE, "c++", {"arch": "sm_90", "relocatable_device_code": True})
    parts = {kind: relocatable.compile(kind) for kind in ("cubin", "ptx", "ltoir")}
    for (name, value, options), kind in itertools.product(settings(LinkerOptions), parts):
        if name == "ofast_compile" and value == "0":  # Only NVRTC has that level.
            continue
        if name == "link_time_optimization" and value != (kind == "ltoir"):
            continue
        try:
            assert b".text.k" in Linker(parts[kind], options=options).link().code, (name, value, kind)
        except Exception as error:
            too_old = cupola.pathfinder.toolkit().version < LINKER_SINCE.get(name, (0,))
            assert too_old and "unrecognized option" in str(error), (name, value, kind, error)


def check_arithmetic():
    for (name, sign), value in itertools.product(SIGNS.items(), (True, False)):
        options = {"arch": "sm_90", name: value}
        program = Program(SOURCE, "c++", options)
        results = {
            "NVRTC": program.compile("ptx"),
            "NVVM": Program(ARITHMETIC_IR, "nvvm", options).compile("ptx"),
            "nvJitLink": Linker(program.compile("ltoir"), options=options).link("ptx"),
        }
        for tool, result in results.items():
            assert (sign in result.code) == value, (tool, name, value)


def test_an_option_that_is_not_known_is_passed_on_and_never_cached(tmp_path):
    header = tmp_path / "value.h"
    source = 'extern "C" __global__ void k(int* x) { *x = VALUE; }'
    for value in 1234, 5678:
        header.write_text(f"#define VALUE {value}")
        program = Program(source, "c++", {"arch": "sm_90", "extra_options": f"-include={header}"})
        assert str(value).encode() in program.compile("ptx").code
    with pytest.raises(CUDAError, match="no-such-option"):
        Program(SOURCE, "c++", {"arch": "sm_90", "extra_options": ["--no-such-option"]}).compile("ptx")
    part = Program(SOURCE, "c++", {"arch": "sm_90"}).compile("ltoir")
    assert b".ftz." in Linker(part, options={"arch": "sm_90", "extra_options": ["-ftz=1"]}).link("ptx").code


def test_optix_ir_is_made_and_not_loaded():
    code = Program('extern "C" __global__ void __raygen__k() {}', "c++", {"arch": "sm_90"}).compile("optixir")
    assert code.code_type == "optixir" and len(code.code) > 100
    with pytest.raises(RuntimeError, match="give it to OptiX"):
        code.get_kernel("__raygen__k")


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_the_tools_take_every_option(toolkit, tmp_path):
    assert run_on_toolkit(toolkit, __file__, folder=tmp_path).endswith("all taken\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["TMPDIR"] = os.getcwd()
    Path("empty.h").touch()
    check_compilers()
    check_linker()
    check_arithmetic()
    print("all taken")
