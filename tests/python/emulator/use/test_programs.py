"""Programs that ask for binary code run unchanged, and their faults come with source lines."""

import pytest

LINKS = '''
    import cupola
    cupola.emulate()
    from PACKAGE import core
    core.Device(0).set_current()

    CALLER = """extern __device__ int square(int);
    extern "C" __global__ void count(int* out, int n) { if (int i = threadIdx.x; i <= n) out[i] = square(i); }"""
    CALLEE = "__device__ int square(int x) { return x * x; }"

    def part(source, kind):
        lto = kind == "ltoir" or None
        options = core.ProgramOptions(name="part.cu", relocatable_device_code=True, link_time_optimization=lto)
        return core.Program(source, "c++", options).compile(kind)

    assert run(core.Program(SOURCE, "c++", core.ProgramOptions(arch="sm_80")).compile("cubin"), core) == SQUARES
    for kinds in [("ptx", "cubin"), ("cubin", "ltoir"), ("ltoir", "ptx"), ("ltoir", "ltoir")]:
        options = core.LinkerOptions(arch="sm_80", link_time_optimization="ltoir" in kinds or None)
        code = core.Linker(*map(part, (CALLER, CALLEE), kinds), options=options).link("cubin")
        assert run(code, core) == SQUARES, (kinds, run(code, core))
    print(run(code, core, 4))
'''

BY_HAND = """
    import cupola
    cupola.emulate()
    from cupola import core
    from PACKAGE.bindings import nvfatbin, nvjitlink, nvrtc

    def fetch(get_size, get, handle):
        size = get_size(handle)
        data = bytearray(size[1] if isinstance(size, tuple) else size)
        get(handle, data)
        return bytes(data)

    _, program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"count.cu", 0, [], [])
    assert nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_80"]) == (0,)
    cubin = fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program)
    ptx = fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, program)
    assert run(core.ObjectCode.from_cubin(cubin), core) == SQUARES

    link = nvjitlink.create(2, ["-arch=sm_80", "-O0"])
    open("count.ptx", "wb").write(ptx)
    nvjitlink.add_file(link, nvjitlink.InputType.PTX, "count.ptx")
    nvjitlink.complete(link)
    linked = fetch(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, link)
    nvjitlink.destroy(link)
    assert linked != cubin and run(core.ObjectCode.from_cubin(linked), core) == SQUARES

    bundle = nvfatbin.create(["-compress-all"], 1)
    nvfatbin.add_cubin(bundle, linked, len(linked), "80", "count")
    fatbin = core.ObjectCode.from_fatbin(fetch(nvfatbin.size, nvfatbin.get, bundle))
    nvfatbin.destroy(bundle)
    assert run(fatbin, core) == SQUARES
    print(run(fatbin, core, 4))
"""

NUMBA = """
    import numpy
    from numba import cuda

    @cuda.jit
    def reverse(values, out):
        i = cuda.grid(1)
        values[i] = i
        cuda.cg.this_grid().sync()
        out[i] = values[-1 - i]

    @cuda.jit
    def overrun(out):
        out[cuda.grid(1)] = 1

    @cuda.jit
    def square(halves):  # numba links this with C++, through LTO
        halves[0] = halves[0] * halves[0]

    halves = cuda.to_device(numpy.array([3], "f2"))
    square[1, 1](halves)
    assert halves.copy_to_host()[0] == 9

    out = cuda.device_array(64)
    reverse[2, 32](cuda.device_array(64), out)
    assert list(out.copy_to_host()) == list(range(63, -1, -1))
    try:
        overrun[1, 65](out)
        cuda.synchronize()
    except Exception as error:
        print(error)
"""


def test_a_report_is_the_text_of_the_exception(emulated):
    code = """
        import cupola, pytest
        from cuda.core._utils.cuda_utils import handle_return
        from cupola.bindings import driver
        open("count.cu", "w").write(SOURCE)
        gpu = cupola.core.Device(0)
        gpu.set_current()
        stream = gpu.create_stream()
        out = gpu.allocate(16, stream=stream)
        cupola.kernel("count.cu", "count")[1, 32, stream](out, 4)
        for wait in (stream.sync, driver.checked.cuCtxSynchronize, lambda: handle_return(driver.cuCtxSynchronize())):
            with pytest.raises(Exception, match="(?s)^CUDA_ERROR_ILLEGAL_ADDRESS: .*count.cu:3") as caught:
                wait()
            assert "compute-sanitizer" not in str(caught.value)
    """
    emulated(code)


def test_debug_code_is_reported_at_the_line_that_calls_the_compilers_own_function(emulated):
    code = """
        from cupola import core
        source = SOURCE.replace("out[i] = i * i", "atomicExch(out + i, i * i)")
        print(run(core.Program(source, "c++", {"name": "count.cu", "debug": True}).compile("cubin"), core, 4))
    """
    assert "count.cu:3 in kernel" in emulated(code).stdout


def test_a_grid_sync_tells_that_its_launch_was_not_cooperative(emulated):
    code = """
        from cupola import core
        source = SOURCE.replace("int i =", "cooperative_groups::this_grid().sync(); int i =")
        print(run(core.Program("#include <cooperative_groups.h>\\n" + source).compile("cubin"), core))
    """
    assert "unless the launch is cooperative" in emulated(code).stdout


@pytest.mark.parametrize("package", ["cupola", "cuda"])
def test_cubins_and_links_run(user, package):
    result = user(code=LINKS.replace("PACKAGE", package))
    assert "part.cu:2" in (result.stdout if package == "cupola" else result.stderr)


@pytest.mark.parametrize("package", ["cupola", "cuda"])
def test_images_made_through_the_bindings_run(user, package):
    assert "count.cu:3" in user(code=BY_HAND.replace("PACKAGE", package)).stdout


@pytest.mark.parametrize("start", [["-m", "cupola", "run", "--emulate"], ["-c", "import cupola, app"]])
def test_numba_runs_and_its_errors_name_the_python_line(user, start):
    assert "app.py:15" in user(*start, code=NUMBA, env={"CUPOLA_DRIVER": "emulated"}).stdout


CACHED = """
    import cupola
    from cupola import core
    program = core.Program(SOURCE, "c++", core.ProgramOptions(name="count.cu", arch="sm_80"))
    codes = [program.compile("cubin"), program.compile("cubin", cache=core.utils.FileStreamProgramCache("explicit"))]
    if cupola.is_emulated():
        assert [run(code, core) for code in codes] == [SQUARES] * 2
    print(cupola.cache.info().misses, [hash(bytes(code.code)) for code in codes])
"""


def test_caches_serve_both_drivers(user, emulated, tmp_path):
    env = {"PYTHONHASHSEED": 0}
    plain = user(code=CACHED, env=env).stdout
    first = emulated(CACHED, env=env).stdout
    assert plain[0] == first[0] == "2"
    assert emulated(CACHED, env=env).stdout == "0" + first[1:]
    assert user(code=CACHED, env=env).stdout == "0" + plain[1:]
    for entry in tmp_path.glob("cache/ptx/entries/*/*"):
        entry.write_bytes(entry.read_bytes().replace(b"mul.lo", b"add.lo"))
    assert emulated(CACHED, env=env).stdout == "1" + first[1:]


def test_a_saved_cubin_runs_only_if_it_was_compiled_for_the_emulator(user, emulated, tmp_path):
    (tmp_path / "count.cu").write_text('extern "C" __global__ void count(int* out, int) { out[threadIdx.x % 4] = 7; }')
    command = ["-m", "cupola", "compile", "count.cu", "--arch", "sm_80"]
    user(*command, "-o", "plain.cubin")
    user(*command, "--arch", "sm_90", "-o", "kept.fatbin", env={"CUPOLA_DRIVER": "emulated"})
    code = """
        from cupola import core
        print(run(core.ObjectCode.from_fatbin("kept.fatbin"), core))
        print(run(core.ObjectCode.from_cubin("plain.cubin"), core))
    """
    kept, refusal = emulated(code).stdout.split("\n", 1)
    assert kept == "[7, 7, 7, 7]"
    assert refusal.startswith('CUDA_ERROR_NO_BINARY_FOR_GPU: cannot load the cubin "plain.cubin"') and "PTX" in refusal


def test_an_unknown_instruction_is_refused_by_name(emulated):
    code = """
        from cupola import core
        ptx = core.Program(SOURCE, "c++").compile("ptx").code.replace(b"mul.lo.s32", b"mul.up.s32")
        print(run(core.ObjectCode.from_ptx(ptx), core))
    """
    assert "mul.up.s32" in emulated(code).stdout
