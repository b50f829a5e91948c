import gc
import importlib
import struct

import numpy as np
import pytest

import cupola
from cupola.core import Device, LaunchConfig, TensorMapDescriptor, TensorMapSwizzle, launch
from cupola.core.utils import StridedMemoryView
from harness import ROOT, run_python

SOURCE = """
struct alignas(64) Map { char bytes[128]; };

// Loads `count` floats into shared memory with the instruction given, and writes them out.
#define LOAD(count, instruction, ...)                                                                        \\
  __shared__ alignas(1024) float tile[count];                                                                \\
  __shared__ unsigned long long barrier;                                                                     \\
  const unsigned to = __cvta_generic_to_shared(tile), done = __cvta_generic_to_shared(&barrier);             \\
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" :: "r"(done) : "memory");         \\
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(done), "r"(count * 4));       \\
  asm volatile(instruction :: "r"(to), "l"(&map), "r"(done), __VA_ARGS__ : "memory");                        \\
  for (int ready = 0, tries = 0; !ready && tries < 1000; ++tries) {                                          \\
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" \\
                 : "=r"(ready) : "r"(done) : "memory");                                                      \\
  }                                                                                                          \\
  for (int i = 0; i < count; ++i) out[i] = tile[i];

extern "C" __global__ void load_tile(const __grid_constant__ Map map, float* out, int x, int y) {
  LOAD(32, "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];",
       "r"(x), "r"(y))
}
extern "C" __global__ void load_column(const __grid_constant__ Map map, float* out, int w, int h) {
  LOAD(32, "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
           " [%0], [%1, {%5, %3, %4, %5}], [%2], {%6, %6};", "r"(w), "r"(h), "r"(0), "h"(short(0)))
}
"""


@pytest.fixture(autouse=True)
def _needs_hopper():
    if Device(0).compute_capability < (9, 0):
        pytest.skip("tensor maps need compute capability 9.0")


def view_of(core, *shape, dtype="f4"):
    device = core.Device(0)
    buffer = device.allocate(1 << 16, stream=device.default_stream)
    return core.utils.StridedMemoryView.from_buffer(buffer, shape=shape, dtype=np.dtype(dtype))


@pytest.fixture
def enums(core):
    return importlib.import_module(f"{core.__name__}._tensor_map")


def test_requests_reach_the_driver(core, enums, fake):
    view = view_of(core, 8, 16, 32)
    assert view.as_tensor_map((2, 4, 8)).device == core.Device(0)
    view.as_tensor_map(
        (2, 4, 8),
        element_strides=(1, 2, 1),
        data_type=enums.TensorMapDataType.TFLOAT32,
        swizzle=enums.TensorMapSwizzle.SWIZZLE_32B,
        l2_promotion=enums.TensorMapL2Promotion.L2_128B,
        oob_fill=enums.TensorMapOOBFill.NAN_REQUEST_ZERO_FMA,
    )
    view.as_tensor_map(options={"box_dim": [1, 1, 4], "data_type": np.int32})
    core.TensorMapDescriptor._from_im2col(view_of(core, 2, 4, 8, 16, dtype="f2"), (-1, 0), (1, 2), 8, 4)
    assert [call.split(" ", 1)[1] for call in fake.calls() if call.startswith("cuTensorMap")] == [
        "type=7 dims=32,16,8 strides=128,2048 steps=1,1,1 modes=0,0,0,0 box=8,4,2",
        "type=11 dims=32,16,8 strides=128,2048 steps=1,2,1 modes=0,1,2,1 box=8,4,2",
        "type=3 dims=32,16,8 strides=128,2048 steps=1,1,1 modes=0,0,0,0 box=4,1,1",
        "type=6 dims=16,8,4,2 strides=32,256,1024 steps=1,1,1,1 modes=0,0,0,0 lower=0,-1 upper=2,1 column=8,4",
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({}, TypeError, "box_dim"),
        ({"box_dim": (4,)}, ValueError, "box_dim must have 2 elements"),
        ({"box_dim": (4, 300)}, ValueError, r"box_dim\[1\] must be in \[1, 256\]"),
        ({"box_dim": (4, 4.0)}, TypeError, "box_dim"),
        ({"box_dim": (4, 4), "element_strides": (1,)}, ValueError, "element_strides"),
        ({"box_dim": (4, 4), "swizzle": 1}, TypeError, "swizzle must be a TensorMapSwizzle"),
        ({"box_dim": (4, 4), "data_type": 3}, TypeError, "data_type must be"),
        ({"box_dim": (4, 4), "data_type": np.complex64}, ValueError, "(?i)unsupported dtype"),
        ({"box_dim": (4, 4), "options": {"box_dim": (4, 4)}}, TypeError, "not both"),
    ],
)
def test_bad_requests(core, arguments, error, text):
    with pytest.raises(error, match=text):
        view_of(core, 16, 16).as_tensor_map(**arguments)


@pytest.mark.fake
@pytest.mark.parametrize(("driver", "cleared"), [(13010, 1 << 21), (13020, 0)])
def test_a_kernel_on_blackwell_gets_the_corrected_map(driver, cleared):
    code = """
        import struct, cupola
        from cupola.core import Device, LaunchConfig, launch
        from cupola.core.utils import StridedMemoryView
        from fake_driver import FakeDriver
        from harness import FAKE_DRIVER

        stream = Device(0).create_stream()
        buffer = Device(0).allocate(1024, stream=stream)
        view = StridedMemoryView.from_buffer(buffer, shape=(4, 8), strides=(16, 1), dtype="float32")
        source = "struct alignas(64) Map { char bytes[128]; }; __global__ void k(const __grid_constant__ Map) {}"
        tensor_map = view.as_tensor_map((4, 8))
        for _ in range(2):
            launch(stream, LaunchConfig(grid=1, block=1), cupola.kernel(source, "k"), tensor_map)
            print(~struct.unpack_from("qq", FakeDriver(FAKE_DRIVER).last_launch().parameters)[1])
            tensor_map.replace_address(view)
    """
    env = {"FAKE_CUDA_VERSION": driver, "FAKE_CUDA_ARCH": 100}
    assert run_python(code=code, env=env, cwd=ROOT / "tests/python").stdout.split() == [str(cleared)] * 2


def test_host_memory_is_refused(core):
    with pytest.raises(ValueError, match="device-accessible"):
        view_of(core, 64).as_tensor_map((4,)).replace_address(np.zeros(64, "f"))


def test_bytes_can_be_taken_as_another_type():
    buffer = Device(0).allocate(4096, stream=Device(0).default_stream)
    tensor_map = StridedMemoryView.from_any_interface(buffer, stream_ptr=-1).as_tensor_map((64,), data_type=np.float32)
    assert str(tensor_map) == "TensorMapDescriptor(tiled, 1024 float32, box 64)"


def test_repr_names_the_kind_rank_type_and_swizzle(core):
    swizzle = importlib.import_module(f"{core.__name__}._tensor_map").TensorMapSwizzle.SWIZZLE_32B
    tiled = view_of(core, 64).as_tensor_map((4,), data_type=np.int32, swizzle=swizzle)
    assert repr(tiled) == "TensorMapDescriptor(tiled, rank=1, dtype=INT32, swizzle=SWIZZLE_32B)"
    windows = core.TensorMapDescriptor._from_im2col(view_of(core, 1, 32, 64), (0,), (0,), 64, 4)
    assert repr(windows) == "TensorMapDescriptor(im2col, rank=3, dtype=FLOAT32, swizzle=NONE)"


def test_a_wide_map_has_a_swizzle_by_default(fake):
    fake.set_attribute(0, 75, 10)  # The major compute capability.
    TensorMapDescriptor.from_im2col_wide(view_of(cupola.core, 1, 32, 16), 0, 4, 16, 8)
    assert "modes=0,3,0,0 wide=0,4,16,8,0" in " ".join(fake.calls())


def test_it_is_an_argument_and_keeps_its_tensor(fake):
    kernel = cupola.kernel(SOURCE, "load_tile")
    tensor_map = view_of(cupola.core, 16, 16).as_tensor_map((4, 8))
    other = view_of(cupola.core, 16, 16)
    address, held = other.ptr, fake.ledger()
    tensor_map.replace_address(other)
    freed = fake.ledger()
    del other
    gc.collect()
    assert held != freed == fake.ledger()
    launch(Device(0).default_stream, LaunchConfig(grid=1, block=1), kernel, tensor_map, 0, 0, 0)
    assert struct.pack("Q", address) in bytes(fake.last_launch().parameters)


def upload(values):
    stream = Device(0).default_stream
    host = cupola.core.LegacyPinnedMemoryResource().allocate(values.nbytes)
    np.from_dlpack(host).view("f")[:] = values.ravel()
    buffer = host.copy_to(Device(0).allocate(values.nbytes, stream=stream), stream=stream)
    stream.sync()
    return StridedMemoryView.from_buffer(buffer, shape=values.shape, dtype=values.dtype)


def load(name, tensor_map, *where):
    stream, out = Device(0).create_stream(), cupola.core.LegacyPinnedMemoryResource().allocate(128)
    launch(stream, LaunchConfig(grid=1, block=1), cupola.kernel(SOURCE, name), tensor_map, out, *where)
    stream.sync()
    return np.from_dlpack(out).view("f")


@pytest.mark.gpu
def test_a_tile_has_the_right_bytes():
    values = np.arange(1, 1 + 12 * 32, dtype="f").reshape(12, 32)
    tensor_map = upload(values).as_tensor_map((4, 8))
    np.testing.assert_array_equal(load("load_tile", tensor_map, 8, 3), values[3:7, 8:16].ravel())
    tensor_map.replace_address(upload(-values))
    np.testing.assert_array_equal(load("load_tile", tensor_map, 28, 10), -np.pad(values, (0, 4))[10:14, 28:].ravel())
    swizzled = upload(values).as_tensor_map((1, 32), swizzle=TensorMapSwizzle.SWIZZLE_128B)
    np.testing.assert_array_equal(load("load_tile", swizzled, 0, 5), values[5])


@pytest.mark.gpu
def test_a_column_walks_the_box_of_windows():
    values = np.arange(1, 1 + 4 * 6 * 4, dtype="f").reshape(1, 4, 6, 4)
    # Along the width the windows start at -1 to 3, and along the height at 0 to 3.
    tensor_map = TensorMapDescriptor.from_im2col(upload(values), (0, -1), (0, -2), 4, 8)
    padded = np.pad(values[0], [(0, 0), (1, 0), (0, 0)])
    np.testing.assert_array_equal(load("load_column", tensor_map, -1, 1), padded[1:, :5].reshape(-1, 4)[:8].ravel())
