"""Other people's libraries, unmodified, under `cupola run`."""

import importlib.util

import pytest


def needs(name):
    return pytest.mark.skipif(importlib.util.find_spec(name) is None, reason=f"needs {name}")


def test_numba_compiles_to_ptx(run):
    result = run(
        """
        from numba import cuda, float32
        from numba.cuda.cudadrv.driver import _have_nvjitlink

        def double(x):
            x[0] *= 2

        assert _have_nvjitlink()
        print(cuda.compile_ptx(double, (float32[:],), cc=(9, 0))[0])
        """
    )
    assert ".entry" in result.stdout and ".target sm_90" in result.stdout


def test_a_graphed_function_refuses_a_launch_of_numbas(run):
    run(
        """
        import numpy as np, pytest, cupola
        from numba import cuda

        @cuda.jit
        def add(x):
            x[0] += 1

        x = cuda.to_device(np.zeros(1))
        add_once = add[1, 1]
        add_once(x)
        with pytest.raises(cupola.RecordingError, match="add_once.*numba-cuda's"):
            cupola.graphed(lambda: add_once(x))()
        assert x[0] == 1
        """
    )


def test_numba_kernels_streams_and_lto(run):
    run(
        """
        import numpy as np
        from numba import cuda

        triple = cuda.declare_device("triple", "float32(float32)")
        source = cuda.CUSource('extern "C" __device__ int triple(float* out, float x) { *out = 3 * x; return 0; }')

        @cuda.jit(link=[source], lto=True)
        def kernel(x, shift):
            i = cuda.grid(1)
            if i < x.size:
                x[i] = triple(x[i]) + shift

        stream = cuda.stream()
        x = cuda.to_device(np.arange(1000, dtype="f4"), stream=stream)
        kernel[4, 256, stream](x, 0.5)
        result = x.copy_to_host(stream=stream)
        stream.synchronize()
        assert (result == 3 * np.arange(1000) + 0.5).all()
        """
    )


@pytest.mark.gpu
@needs("cupy")
def test_cupy(run):
    run(
        """
        import sys
        import cupy, numpy as np

        a = np.random.default_rng(0).random((64, 64))
        assert np.allclose((cupy.asarray(a) @ cupy.asarray(a)).get(), a @ a)
        assert np.allclose(cupy.fft.fft2(cupy.asarray(a)).get(), np.fft.fft2(a))
        out = cupy.zeros(32, "i4")
        kernel = cupy.RawKernel('extern "C" __global__ void k(int* x) { x[threadIdx.x] = threadIdx.x; }', "k")
        kernel((1,), (32,), (out,))
        assert out.tolist() == list(range(32))
        assert "cupola.pathfinder" in sys.modules
        """
    )


@pytest.mark.gpu
@needs("torch")
def test_torch(run):
    run(
        """
        import torch

        torch.manual_seed(0)
        model, x = torch.nn.Linear(8, 1).cuda(), torch.randn(64, 8, device="cuda")
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        before = model(x).square().mean()
        before.backward()
        optimizer.step()
        assert model(x).square().mean() < before

        graph, total = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
        with torch.cuda.graph(graph):
            total += 1
        graph.replay()
        graph.replay()
        assert total.item() == 2

        from cuda.core import Device

        assert Device().name == torch.cuda.get_device_name()
        """
    )


@pytest.mark.gpu
@needs("nvmath")
def test_nvmath(run):
    run(
        """
        import numpy as np, nvmath

        a = np.random.default_rng(0).random((64, 64))
        assert np.allclose(nvmath.linalg.advanced.matmul(a, a), a @ a)
        assert np.allclose(nvmath.fft.fft(a + 0j, execution="cuda"), np.fft.fft2(a))
        """
    )


@needs("rmm")
def test_rmm_takes_our_streams_and_memory(run):
    run(
        """
        import rmm
        from cuda.core import Device
        from rmm.pylibrmm.stream import Stream

        ours, held = Device(0).create_stream(), {}

        def allocate(size, stream):
            buffer = Device(0).allocate(size, stream=stream)
            held[int(buffer.handle)] = buffer
            return int(buffer.handle)

        stream = Stream(ours)
        assert stream.__cuda_stream__() == ours.__cuda_stream__()
        resource = rmm.mr.CallbackMemoryResource(allocate, lambda address, size, stream: held.pop(address).close())
        address = resource.allocate(256, stream)
        assert held[address].size == 256
        resource.deallocate(address, 256, stream)
        assert not held
        """
    )


@pytest.mark.gpu
@needs("rmm")
def test_rmm_allocates_and_copies(run):
    # Its copies go through the capsules of cyruntime, and CUDA's runtime does not start on the test driver.
    run(
        """
        import rmm
        from cuda.core import Buffer, Device
        from rmm.pylibrmm.stream import Stream

        rmm.reinitialize(pool_allocator=True, initial_pool_size=1 << 20)
        ours = Device(0).create_stream()
        theirs = rmm.DeviceBuffer.to_device(b"abcd", Stream(ours))
        assert theirs.tobytes(Stream(ours)) == b"abcd"
        Buffer.from_handle(theirs.ptr, theirs.size, owner=theirs).fill(7, stream=ours)
        assert theirs.tobytes(Stream(ours)) == bytes([7] * 4)
        """
    )


@pytest.mark.gpu
@needs("numba_cuda_mlir")
def test_numba_cuda_mlir_runs_a_kernel_that_takes_a_tensor_map(run):
    run(
        """
        import torch
        from numba_cuda_mlir import cuda
        from numba_cuda_mlir.cuda.tensor_map import create_tensor_map_from_tensor

        @cuda.jit
        def saxpy(a, x, y):
            i = cuda.grid(1)
            if i < x.size:
                y[i] += a * x[i]

        @cuda.jit
        def beside_a_map(tiles, y):
            y[0] = 7

        x = torch.arange(4096.0, device="cuda")
        y = torch.ones_like(x)
        saxpy[16, 256](2.0, x, y)
        cuda.synchronize()
        assert torch.equal(y, 2 * x + 1)
        beside_a_map[1, 1](create_tensor_map_from_tensor(x.view(64, 64), (32, 32)), y)
        cuda.synchronize()
        assert y[0].item() == 7
        """
    )


@pytest.mark.gpu
@needs("cuda.compute")
def test_cuda_compute_reduces_and_scans(run):
    run(
        """
        import cuda.compute, cupy, numpy as np

        x, total = cupy.arange(100_000, dtype="i8"), cupy.zeros(1, "i8")
        plus = cuda.compute.OpKind.PLUS
        cuda.compute.reduce_into(d_in=x, d_out=total, num_items=x.size, op=plus, h_init=np.zeros(1, "i8"))
        assert total.item() == sum(range(100_000))
        sums = cupy.empty_like(x)
        cuda.compute.inclusive_scan(d_in=x, d_out=sums, op=plus, init_value=np.zeros(1, "i8"), num_items=x.size)
        assert (sums.get() == np.arange(100_000).cumsum()).all()
        """
    )


@pytest.mark.gpu
@needs("cutlass")
def test_cutlass_dsl_compiles_and_launches_on_a_stream(run):
    run(
        """
        import cuda.bindings.driver as driver
        import cutlass.cute as cute
        import torch
        from cutlass.cute.runtime import from_dlpack

        @cute.kernel
        def add(a: cute.Tensor, b: cute.Tensor, c: cute.Tensor):
            thread, _, _ = cute.arch.thread_idx()
            block, _, _ = cute.arch.block_idx()
            c[block, thread] = a[block, thread] + b[block, thread]

        @cute.jit
        def launch(a: cute.Tensor, b: cute.Tensor, c: cute.Tensor, stream: driver.CUstream):
            add(a, b, c).launch(grid=(a.shape[0], 1, 1), block=(a.shape[1], 1, 1), stream=stream)

        a, b, c = torch.randn(3, 64, 128, device="cuda")
        arguments = [*map(from_dlpack, (a, b, c)), driver.CUstream(torch.cuda.current_stream().cuda_stream)]
        cute.compile(launch, *arguments)(*arguments)
        assert torch.equal(c, a + b)
        """
    )
