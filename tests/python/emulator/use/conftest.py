import textwrap

import pytest

from harness import run_python

# What every child starts with. Line 3 of SOURCE stores one element too far when `n` is the buffer's length.
PRELUDE = '''
SOURCE = """extern "C" __global__ void count(int* out, int n) {
  int i = threadIdx.x;
  if (i <= n) out[i] = i * i;
}"""

def run(code, core, n=3, name="count"):
    """What a kernel of `code` leaves in four ints, or the text of the error."""
    import ctypes
    gpu = core.Device(0)
    gpu.set_current()
    stream = gpu.create_stream()
    out = core.LegacyPinnedMemoryResource().allocate(16, stream=stream)
    try:
        core.launch(stream, core.LaunchConfig(grid=1, block=32), code.get_kernel(name), out, ctypes.c_int(n))
        stream.sync()
    except Exception as error:
        return str(error)
    return list((ctypes.c_int * 4).from_address(int(out.handle)))

SQUARES = [0, 1, 4, 9]
'''


@pytest.fixture
def user(tmp_path):
    """Runs Python as a user would: without the tests' driver, in an empty folder, and with a cache of its own.

    `code` is saved as app.py, which has the names of PRELUDE, and follows the arguments.
    """
    (tmp_path / "prelude.py").write_text(PRELUDE)

    def run(*arguments, code=None, env=None, **options):
        if code:
            (tmp_path / "app.py").write_text(f"from prelude import *\n{textwrap.dedent(code)}")
        clean = {"LD_LIBRARY_PATH": None, "CUPOLA_DRIVER": None, "CUPOLA_CACHE": tmp_path / "cache"}
        return run_python(*arguments, *["app.py"] * bool(code), env=clean | (env or {}), cwd=tmp_path, **options)

    return run


@pytest.fixture
def emulated(user):
    """Runs `code` with `cupola run --emulate`."""
    return lambda code, **options: user("-m", "cupola", "run", "--emulate", code=code, **options)
