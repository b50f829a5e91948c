"""Finding the faulty line. Each program runs in a process of its own, since a fault ends its context."""

import os
import re

import pytest

import cupola
from harness import run_python

KERNELS = """\
__global__ void fine(float* x) { *x = 1; }
__global__ void poke(float* x, long long at) {
  x[at] = 2;
}
"""
APP = """\
import sys, cupola
ops = cupola.module("ops.cu")
x, neighbour = cupola.zeros(128, "float32"), cupola.zeros(128, "float32")
ops.fine[1, 1](x)
ops.poke[1, 1](x, int(sys.argv[1]))
ops.fine[1, 1](neighbour)
print(neighbour[1].item())
"""
FAR = -(2**44)
# The emulator's own checks would find an overrun first.
UNCHECKED = {"CUPOLA_EMULATOR_CHECKS": "off"}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "ops.cu").write_text(KERNELS)
    (tmp_path / "app.py").write_text(APP)

    def run(*arguments, env=None):
        result = run_python(*arguments, cwd=tmp_path, env=env, check=False)
        return result.returncode, result.stdout + result.stderr

    return run


def needs(tool):
    if not cupola.pathfinder.find_nvidia_binary_utility(tool):
        pytest.skip(f"needs {tool}")


@pytest.mark.parametrize("tool", [["--tool=none"], ["--tool", "none"], []])
def test_a_right_program_runs(run, tool):
    status, output = run("-m", "cupola", "debug", *tool, "app.py", 127, env=UNCHECKED)
    assert status == 0 and "0.0\n" in output


@pytest.mark.parametrize(("at", "where"), [(129, "past the end of"), (-1, "before the start of")])
def test_guard_zones_catch_an_overrun(run, at, where):
    status, output = run("-m", "cupola", "debug", "--tool=none", "app.py", at, env=UNCHECKED)
    assert status == 1 and 'app.py", line 5' in output
    assert re.search(rf"poke\(float\*, long long\).*wrote {where} argument 1, whose buffer has 512 bytes", output)


def test_the_emulator_names_all_three(run):
    status, output = run("-m", "cupola", "debug", "--emulate", "app.py", 128, env={"LD_LIBRARY_PATH": None})
    assert status == 1 and 'app.py", line 5' in output and "poke" in output and "ops.cu:3" in output


@pytest.mark.fake
@pytest.mark.parametrize("dumps", [True, False])
def test_core_dumps_are_used_only_where_they_work(run, tmp_path, dumps):
    debugger = tmp_path / "toolkit" / "bin" / "cuda-gdb"
    debugger.parent.mkdir(parents=True)
    debugger.write_text('#!/bin/sh\necho "debugger: $*"')
    debugger.chmod(0o755)
    # It stands for the driver, which writes the dump.
    (tmp_path / "sitecustomize.py").write_text(
        "import os; open(os.getenv('CUDA_COREDUMP_FILE', os.devnull), 'w')" * dumps
    )
    env = {"CUDA_HOME": tmp_path / "toolkit", "PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"}
    status, output = run("-m", "cupola", "debug", "--tool=coredump", "-c", "exit(3)", env=env)
    assert (status, "target cudacore core_" in output, "no GPU core dumps" in output) == (
        3 if dumps else 1,
        dumps,
        not dumps,
    )


def test_wrong_use_is_refused(run):
    assert "--tool must be one of" in run("-m", "cupola", "debug", "--tool=gdb", "app.py")[1]
    assert "CUPOLA_DEBUG must be" in run("app.py", 0, env={"CUPOLA_DEBUG": "yes"})[1]


@pytest.mark.gpu
def test_by_default_the_last_kernels_are_named(run):
    status, output = run("app.py", FAR)
    assert status == 1 and re.search(r"ILLEGAL_ADDRESS.*latest first: (fine, )?poke, fine.*cupola debug", output)


@pytest.mark.gpu
@pytest.mark.parametrize(("tool", "at"), [("sanitizer", 129), ("sanitizer", FAR), ("coredump", FAR)])
def test_a_tool_names_the_cuda_line(run, tool, at):
    needs("compute-sanitizer" if tool == "sanitizer" else "cuda-gdb")
    status, output = run("-m", "cupola", "debug", f"--tool={tool}", "app.py", at)
    if "writes no GPU core dumps" in output:
        pytest.skip(output)
    assert status == 1 and 'app.py", line 5' in output and "poke(float*, long long), launched with grid" in output
    assert "ops.cu:3" in output


@pytest.mark.gpu
def test_errors_carry_the_drivers_log():
    if cupola.bindings.driver.cuDriverGetVersion()[1] < 12090:
        pytest.skip("needs a driver for CUDA 12.9")
    fine = cupola.kernel(KERNELS, "fine")
    for block in 2048, 4096:
        with pytest.raises(cupola.core.CUDAError, match=rf"\nThe driver's log: [^;]*{block}[^;]*$"):
            fine[1, block](None)


def test_printf_shows_under_its_cell(tmp_path):
    manager = pytest.importorskip("jupyter_client").KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    manager.start_kernel()
    try:
        client = manager.client()
        client.start_channels()
        client.wait_for_ready(timeout=120)

        def shown(cell):
            parts = []
            client.execute_interactive(cell, timeout=120, output_hook=lambda message: parts.append(message["content"]))
            return "".join(part.get("text", "") + part.get("evalue", "") for part in parts)

        source = (
            r'__global__ void say(int n) { for (auto t = clock64(); clock64() < t + 9999999;) {} printf("%d\n", n); }'
        )
        assert shown(f"import cupola; ops = cupola.module({source!r})") == ""
        assert [shown(f"ops.say[1, 2]({n})") for n in (1, 2)] == ["1\n1\n", "2\n2\n"]
        client.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)


def test_an_index_outside_a_view_is_found_though_it_is_inside_the_allocation(run):
    code = """if True:
        import cupola
        source = "__global__ void k(cupola::view<float, 2> y) { y(0, 5) = 1; }"
        ops = cupola.module("#include <cupola/kernel.cuh>\\n" + source)
        ops.k[1, 1](cupola.zeros((2, 4), "float32"))
    """
    status, output = run("-m", "cupola", "debug", "--tool=none", "-c", code)
    assert status != 0 and "mdspan" in output and "CUDA_ERROR_ASSERT" in output


def test_the_emulator_shortens_the_type_of_a_view(run):
    code = """if True:
        import cupola
        source = "__global__ void k(cupola::view<int, 1> y, int n) { y(n) = 1; }"
        ops = cupola.module("#include <cupola/kernel.cuh>\\n" + source)
        ops.k[1, 1](cupola.zeros(4, "int32"), 4)
        cupola.core.Device().sync()
    """
    _, output = run("-m", "cupola", "run", "--emulate", "-c", code, env={"LD_LIBRARY_PATH": ""})
    assert "mdspan<int, ...>, int)" in output
