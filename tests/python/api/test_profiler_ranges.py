from harness import BUILD, run_python

PROGRAM = """
    import sys
    from cupola import io
    from cupola.core import Device, Linker, Program

    stream = Device().create_stream()
    options = {"name": "part.cu", "relocatable_device_code": True}
    Linker(Program("__global__ void k() {}", "c++", options).compile("ptx"), options={"name": "whole"}).link("cubin")
    with io.File(sys.argv[1], "w+") as file:
        file.write(Device().allocate(2048, stream=stream))
        file.read(stream=stream)
"""


def test_a_profiler_sees_compiles_links_and_transfers(tmp_path):
    path = tmp_path / "data"
    tool = {"NVTX_INJECTION64_PATH": BUILD / "tests" / "fake_profiler" / "libfake_profiler.so"}
    lines = run_python(path, code=PROGRAM, env=tool).stdout.splitlines()
    names = ["compile part.cu", "link whole", f"write 2.0 KiB to {path}", f"read 2.0 KiB from {path}"]
    ranges = [line for number, name in enumerate(names, 1) for line in (f"begin {number} {name}", f"end {number}")]
    assert "domain Cupola" in lines
    assert [line for line in lines if not line.startswith("domain")] == ranges
