"""Launches on the arrays of torch, CuPy and JAX."""

import os

import numpy as np
import pytest

import cupola
from cupola.core import Device, LaunchConfig, launch
from harness import ROOT, run_python

pytestmark = pytest.mark.gpu

SOURCE = """
#include <cuda/std/complex>
#include <cuda_bf16.h>
template <class T> __global__ void saxpy(T a, const T* x, T* y, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
__global__ void slowly_fill(float* x, float value) {
  for (long long start = clock64(); clock64() - start < 200000000;) {}
  x[threadIdx.x] = value;
}
"""


@pytest.fixture(scope="module")
def saxpy():
    return cupola.kernel(SOURCE, "saxpy<float>")


@pytest.fixture(scope="module")
def slowly_fill():
    return cupola.kernel(SOURCE, "slowly_fill")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("dtype", "name", "a"),
    [("float32", "float", 2), ("bfloat16", "__nv_bfloat16", 2.0), ("complex64", "cuda::std::complex<float>", 2j)],
)
def test_torch_tensors(torch, dtype, name, a):
    x = torch.arange(64, device="cuda").to(getattr(torch, dtype))[8:]
    y = torch.ones_like(x, requires_grad=True)
    launch_saxpy = cupola.kernel(SOURCE, f"saxpy<{name}>")[1, 256]
    with pytest.raises(ValueError, match="requires grad"):
        launch_saxpy(a, x, y, x.numel())
    with torch.no_grad():
        launch_saxpy(a, x, y, x.numel())
    assert torch.equal(y, a * x + 1)


def test_torch_mistakes(torch, saxpy):
    x = torch.ones(4, 4, device="cuda")
    with pytest.raises(TypeError, match="not an array of float64"):
        saxpy[1, 16](2, x.double(), x, 16)
    with pytest.raises(ValueError, match="not contiguous"):
        saxpy[1, 16](2, x.t(), x, 16)
    with pytest.raises(ValueError, match="conjugated"):
        saxpy[1, 16](2, x.cfloat().conj(), x, 16)
    if not Device().properties.pageable_memory_access:
        with pytest.raises(ValueError, match="ordinary host memory"):
            saxpy[1, 16](2, x.cpu(), x, 16)
    saxpy[1, 16](2, x.cpu().pin_memory(), x.data_ptr(), 16)
    assert x.sum().item() == 48


def test_torchs_current_stream_is_used_or_waited_for(torch, saxpy, slowly_fill, stream):
    x, y = torch.zeros(32, device="cuda"), torch.zeros(32, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        slowly_fill[1, 32](x, 1)
        assert x.sum().item() == 32
        slowly_fill[1, 32](x, 3)
        launch(stream, LaunchConfig(grid=1, block=32), saxpy, 1, x, y, 32)
    stream.sync()
    assert y.sum().item() == 96


def test_torch_streams_and_graphs(torch, saxpy):
    x, y = torch.ones(32, device="cuda"), torch.zeros(32, device="cuda")
    side = torch.cuda.Stream()
    saxpy[1, 32, side](1, x, y, 32)
    side.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        saxpy[1, 32](2, x, y, 32)
    graph.replay()
    graph.replay()
    assert y.sum().item() == 5 * 32


def test_cupy_arrays_and_streams(saxpy, slowly_fill, stream):
    cupy = pytest.importorskip("cupy")
    x, y = cupy.zeros(32, "f4"), cupy.ones(32, "f4")
    Device().sync()
    with cupy.cuda.Stream(non_blocking=True):
        slowly_fill[1, 32](x, 1)
        assert float(x.sum()) == 32
        slowly_fill[1, 32](x, 3)
        saxpy[1, 32, stream](2, x, y, 32)
    stream.sync()
    assert float(y.sum()) == 7 * 32
    with pytest.raises(ValueError, match="not contiguous"):
        saxpy[1, 16](2, x[::2], y, 16)


def test_jax_arrays(saxpy, stream):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.arange(32, dtype="float32") + 1
    y = Device().allocate(128, stream=stream)
    y.fill(0, stream=stream)
    saxpy[1, 32](2, x, y, 32)
    result = np.empty(32, "f4")
    y.copy_to(result, stream=stream)
    assert result.tolist() == [2.0 * (i + 1) for i in range(32)]
    with pytest.raises(TypeError, match="not an array of bfloat16"):
        saxpy[1, 32](2, x.astype("bfloat16"), y, 32)


def test_the_example_with_torch_distributed(torch, tmp_path):
    # One rank needs no launcher, and a port of 0 lets it take any free one on the loopback.
    env = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}
    result = run_python(ROOT / "examples" / "ranks.py", env={**env, "NCCL_SOCKET_IFNAME": "lo"}, cwd=tmp_path)
    assert "Rank 0 of 1 has the right sum." in result.stdout
