import fcntl
import gc
import importlib
import shutil
import sys
import weakref
import zlib
from array import array

import pytest

import cupola
from cupola.core import Buffer, CUDAError, Device, ManagedBuffer, ManagedMemoryResource, MemoryResource, Stream
from harness import BUILD, ROOT, run_python
from projects import call, configure

# The first test waits for the modules to compile.
pytestmark = pytest.mark.timeout(900)

KINDS = ["device", "context", "stream", "event", "buffer", "kernel"]


@pytest.fixture(scope="module")
def folder():
    """Builds the modules as an outside project, against the package that is being tested."""
    build = BUILD / "extension-modules" / f"{zlib.crc32(bytes(cupola.cmake_dir())):08x}"
    build.mkdir(parents=True, exist_ok=True)
    with (build / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (build / "build.ninja").exists():
            import nanobind
            import pybind11

            places = {"nanobind_DIR": nanobind.cmake_dir(), "pybind11_DIR": pybind11.get_cmake_dir()}
            places["CMAKE_CXX_COMPILER_LAUNCHER"] = shutil.which("ccache") or ""
            source = ROOT / "tests" / "python" / "install" / "modules"
            configure(source, build, **places, cupola_DIR=cupola.cmake_dir(), Python_EXECUTABLE=sys.executable)
        call("cmake", "--build", build, env={"CCACHE_BASEDIR": ROOT})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(build)
        yield build


@pytest.fixture(params=["with_cpython", "with_nanobind", "with_pybind11"])
def module(request, folder):
    return importlib.import_module(request.param)


@pytest.fixture
def objects():
    device = Device(0)
    device.set_current()
    stream = device.create_stream()
    return {
        "device": device,
        "context": device.context,
        "stream": stream,
        "event": stream.record(),
        "buffer": device.allocate(16, stream=stream),
        "kernel": cupola.kernel("__global__ void nothing() {}", "nothing"),
    }


def test_each_class_goes_there_and_back(module, objects):
    for kind in KINDS:
        echo = getattr(module, kind)(objects[kind])
        assert type(echo) is type(objects[kind]) and echo == objects[kind]
    assert module.device(Device(0)) is Device(0)
    assert module.buffer(objects["buffer"][4:12]).handle == objects["buffer"].handle + 4
    assert type(module.buffer(ManagedMemoryResource().allocate(8, stream=objects["stream"]))) is ManagedBuffer


def test_another_class_is_refused_by_name(module, objects):
    for kind, other in zip(KINDS, reversed(KINDS), strict=True):
        for value in (objects[other], None, 0):
            with pytest.raises(TypeError, match=f"cupola.core.{kind.title()}"):
                getattr(module, kind)(value)


def test_the_refusal_tells_nvidias_class_from_ours(folder, objects):
    import with_cpython
    from cuda import core

    with pytest.raises(TypeError, match="never initialised"):
        with_cpython.buffer(Buffer.__new__(Buffer))
    theirs = core.Device(0)
    with pytest.raises(TypeError, match=r"^value must be a cupola.core.Device, not cuda\.core\..*Device$"):
        with_cpython.device(theirs)
    theirs.set_current()
    stream = theirs.create_stream()
    assert int(with_cpython.stream(stream).handle) == int(stream.handle)
    assert with_cpython.record(stream).device is Device(0)


@pytest.mark.parametrize("kind", ["stream", "event", "buffer"])
def test_a_closed_object_is_refused(module, objects, kind):
    objects[kind].close()
    with pytest.raises(RuntimeError, match=f"{kind.title()}.* closed"):
        getattr(module, kind)(objects[kind])


def test_a_closed_object_is_not_returned(module):
    # nanobind raises an error of its own, with ours as the cause.
    with pytest.raises((RuntimeError, TypeError)) as caught:
        module.closed_stream(Device(0))
    assert "closed" in str(caught.value.__cause__ or caught.value)


@pytest.mark.parametrize("name", ["with_nanobind", "with_pybind11"])
def test_overloads_and_containers(folder, objects, name):
    module, buffer = importlib.import_module(name), objects["buffer"]
    assert (module.either(buffer), module.either(objects["event"])) == (buffer, objects["event"])
    assert module.several([buffer, buffer[:4]]) == [buffer, buffer[:4]]
    buffer.close()
    with pytest.raises((RuntimeError, TypeError), match=r"closed|incompatible function arguments"):
        module.several([buffer])


def test_a_foreign_stream_is_kept_alive(module, objects):
    class Foreign:
        def __cuda_stream__(self):
            return objects["stream"].__cuda_stream__()

    foreign = Foreign()
    watch, stream = weakref.ref(foreign), module.stream(foreign)
    del foreign
    assert type(stream) is Stream and stream == objects["stream"] and watch() is not None
    stream.close()
    assert watch() is None


def test_the_memory_lives_while_either_side_holds_it(module, objects):
    stream, buffer = objects["stream"], objects["buffer"]
    buffer.fill(7, stream=stream)
    module.hold(buffer)
    buffer.close()
    result = bytearray(16)
    module.copy(module.give_back(), stream).copy_to(result, stream=stream)
    assert result == bytes([7] * 16)


def test_nothing_leaks(module, fake):
    stream = Device(0).create_stream()
    Device(0).allocate(16, stream=stream).close()
    gc.collect()
    before = fake.ledger()
    module.hold(Device(0).allocate(16, stream=stream))
    assert fake.ledger() != before
    module.give_back()
    assert fake.ledger() == before


def test_the_drivers_error_keeps_its_class(module, objects, fake):
    fake.fail("cuMemAllocFromPoolAsync", 2)
    with pytest.raises(CUDAError, match=r"^CUDA_ERROR_OUT_OF_MEMORY") as caught:
        module.copy(objects["buffer"], objects["stream"])
    assert caught.value.code == 2


def test_pythons_exceptions_pass_through_cpp(module, objects):
    class Refusing(MemoryResource):
        def allocate(self, size, *, stream):
            raise LookupError("no room")

        def deallocate(self, ptr, size, *, stream):
            pass

    buffer = Buffer.from_handle(objects["buffer"].handle, 16, mr=Refusing(), stream=objects["stream"])
    with pytest.raises(LookupError, match="no room"):
        module.copy(buffer, objects["stream"])
    with pytest.raises(IndexError, match="not Cupola's"):
        module.throw_own()


def test_ctrl_c_and_exit_with_a_buffer_held(module, folder):
    code = f"""
        import {module.__name__} as module
        from cupola.core import Device
        module.hold(Device(0).allocate(16, stream=Device(0).create_stream()))
        try:
            module.interrupt()
        except KeyboardInterrupt:
            print("interrupted")
    """
    result = run_python(code=code, cwd=folder)
    assert (result.stdout, result.stderr) == ("interrupted\n", "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("build.release = b'9.1.0'", f"built against Cupola {cupola.__version__}, but 9.1.0 is installed"),
        ("build.layout += 1", "_GLIBCXX_USE_CXX11_ABI"),
        ("build.library += 1", "brings its own libcupola"),
        ("del _core._extension_api", "an older one is installed"),
    ],
)
def test_a_module_built_for_another_cupola_does_not_import(folder, change, message):
    code = f"""
        from ctypes import *
        from cupola import _core, core

        class Build(Structure):
            _fields_ = [("release", c_char_p), ("layout", c_size_t), ("library", c_size_t)]

        name = b"cupola._core._extension_api"
        pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
        build = Build.from_buffer_copy(Build.from_address(pointer(_core._extension_api, name)))
        new = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))
        _core._extension_api = new(addressof(build), name, None)
        {change}
        for module in ["with_cpython", "with_nanobind", "with_pybind11"]:
            try:
                __import__(module)
            except ImportError as error:
                print(error.__cause__ or error)
    """
    assert [message in line for line in run_python(code=code, cwd=folder).stdout.splitlines()] == [True] * 3


def test_the_example_launches_on_the_stream_given(folder, objects, fake):
    import scaling

    stream, buffer = objects["stream"], objects["buffer"]
    scale = scaling.Scaler(Device(0))
    result = scale(buffer, 2.0, stream)
    assert scale.kernel.name == "scale" and result.size == 16
    launch = fake.last_launch()
    assert launch.stream == int(stream.handle)
    assert array("Q", launch.parameters)[::2].tolist() == [buffer.handle, result.handle]
    with pytest.raises(ValueError, match="whole number of floats"):
        scale(buffer[:3], 2.0, stream)


def test_the_example_scales(folder, objects):
    import scaling

    stream, values = objects["stream"], array("f", range(1000))
    buffer = Device(0).allocate(4000, stream=stream)
    buffer.copy_from(values, stream=stream)
    scaling.Scaler(Device(0))(buffer, 0.5, stream).copy_to(values, stream=stream)
    assert values.tolist() == [number / 2 for number in range(1000)]
