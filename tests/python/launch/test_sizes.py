"""kernel.over, empty grids, and what else may stand in a launch's brackets."""

import numpy as np
import pytest

import cupola
from cupola.core import Device, LaunchConfig

SOURCE = """
__global__ void count(int* x, int width, int height, int depth) {
  const uint3 at{blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                 blockIdx.z * blockDim.z + threadIdx.z};
  if (at.x < width && at.y < height && at.z < depth) ++x[(at.z * height + at.y) * width + at.x];
}
__global__ void __launch_bounds__(96) block_size(int* x) { if (threadIdx.x + blockIdx.x == 0) *x = blockDim.x; }
__global__ void shared_size(int* x) { asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(*x)); }
"""


@pytest.fixture(params=["module", "kernel"])
def get(request):
    return cupola.module(SOURCE).__getitem__ if request.param == "module" else lambda name: cupola.kernel(SOURCE, name)


@pytest.mark.parametrize("size", [1, 257, np.int64(1000), (1000,), (3, 700), [33, 9, 70], (1, 1, 300)])
def test_over_covers_the_work_once(get, size):
    shape = (*np.atleast_1d(size).tolist(), 1, 1)[:3]
    x = cupola.zeros(shape[::-1], "int32")
    get("count").over(size)(x, *shape)
    assert (x.numpy() == 1).all()


def test_over_keeps_to_the_kernels_limit_and_takes_keywords(get):
    x = cupola.zeros(1, "int32")
    get("block_size").over(1000)(x)
    assert x.item() == 64
    get("shared_size").over(1)(x, shmem_size=48, stream=Device().default_stream)
    assert x.item() == 48


def test_empty_work_launches_nothing(get):
    x, kernel = cupola.zeros(1, "int32"), get("block_size")
    for launcher in kernel.over(0), kernel.over((5, 0)), kernel[0, 32], kernel[(4, np.int32(0)), 32]:
        launcher(x)
    assert x.item() == 0
    with pytest.raises(ValueError, match="grid"):
        LaunchConfig(grid=0, block=1)


@pytest.mark.parametrize("size", [-1, (1, 2, 3, 4), 2.5, (1, 2**32), 2**60])
def test_a_wrong_size_is_refused(get, size):
    with pytest.raises((TypeError, ValueError), match=r"size|limit"):
        get("block_size").over(size)(None)


def test_a_streams_handle_is_no_size(get):
    x, stream = cupola.full(1, -1, "int32"), Device().create_stream()
    get("shared_size")[1, 1, stream.handle](x)
    stream.sync()
    assert x.item() == 0
    # The second is where the heap of a program that is not position-independent lies.
    for address in int(stream.handle), 0x1234560:
        with pytest.raises(TypeError, match=r"Stream\.from_handle"):
            get("shared_size")[1, 1, address]


def test_names_of_devices():
    assert Device("cuda:0") is Device("cuda") is Device(0)
    assert cupola.zeros(1, device="cuda:0").device_id == 0
    assert cupola.kernel(SOURCE, "count", device="cuda:0").name == "count"
    for name in "cpu", "cuda:", "cuda:-1", "0":
        with pytest.raises(TypeError, match="cuda:0"):
            Device(name)


@pytest.mark.gpu
def test_a_torch_device_and_shape():
    torch = pytest.importorskip("torch")
    x = torch.zeros(5, 5, dtype=torch.int32, device="cuda")
    cupola.kernel(SOURCE, "count", device=x.device).over(x.shape)(x, 5, 5, 1)
    assert x.sum() == 25 and Device(torch.device("cuda")) is Device(0)
