"""cupola.module: lazy compiles, several files, variables, and copies."""

import copy
import ctypes
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import cupola
from cupola.core import CUDAError, Device, Kernel, LaunchConfig, Program, launch
from harness import run_python

SOURCE = """
__constant__ float weights[2][3];
__device__ int calls;
static __device__ double scale = 2;
namespace { __device__ int hidden = 7; }
namespace inner { __managed__ long long total; __global__ void grow(long long by) { total += by; } }
__device__ int* calls_at = &calls;
__device__ const int limit = 9;
__constant__ float4 corners[2];
struct Pair { int a; float b; };
__device__ Pair pairs[3];

__global__ void bump() { ++calls; ++hidden; }
extern "C" __global__ void first(float* out) { *out = weights[0][0]; }
template <class T> __global__ void weigh(T* out) {
  out[threadIdx.x] = T(weights[1][threadIdx.x] * scale) + hidden;
  atomicAdd(calls_at, 1);
}
"""
WEIGHTS = [[1, 2, 3], [4, 5, 6]]


@pytest.fixture
def ops():
    return cupola.module(SOURCE)


def compiles():
    info = cupola.cache.info()
    return info.hits + info.misses


def weighed(ops, dtype):
    out = cupola.empty(3, dtype)
    ops.weigh[1, 3](out)
    return out.numpy().tolist()


def test_making_one_starts_neither_the_driver_nor_the_compiler(tmp_path):
    (tmp_path / "ops.cu").write_text(SOURCE)
    code = """
        import copy, os, pickle, cupola
        ops = cupola.module("ops.cu")
        for each in ops, ops.bump, ops.weigh, ops["weigh<float>"]:
            pickle.loads(pickle.dumps(copy.deepcopy(each)))
        assert {"bump", "weigh", "weights"} <= set(dir(ops)) and "weigh" in repr(ops)
        assert not hasattr(ops, "shape") and not hasattr(ops, "__wrapped__")
        assert "libnvrtc" not in open("/proc/self/maps").read()
        # A child can use CUDA only if its parent has not started it.
        if os.fork() == 0:
            os._exit(ops.limit.item())
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 9
    """
    run_python(code=code, cwd=tmp_path)


def test_each_kernel_is_compiled_once():
    ops = cupola.module("__global__ void a() {} __global__ void b() {} template <class T> __global__ void c(T*) {}")
    x, before = cupola.empty(1, "int32"), compiles()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: ops[name][1, 1](), "abab"))
    assert compiles() == before + 1
    for _ in range(2):
        ops.c[1, 1](x)
        ops["c<int>"][1, 1](x)
    assert compiles() == before + 2


def test_variables_are_typed_arrays(ops):
    found = {name: ops[name] for name in ["weights", "calls", "scale", "hidden", "inner::total", "corners", "pairs"]}
    assert {name: (each.shape, each.dtype.name) for name, each in found.items()} == {
        "weights": ((2, 3), "float32"),
        "calls": ((), "int32"),
        "scale": ((), "float64"),
        "hidden": ((), "int32"),
        "inner::total": ((), "int64"),
        "corners": ((2, 4), "float32"),
        "pairs": ((3,), "void64"),
    }
    assert (ops.scale.item(), ops.hidden.item(), ops.limit.item()) == (2, 7, 9)
    ops.grow[1, 1](2**40)
    assert ops.total.item() == 2**40
    with pytest.raises(ValueError, match="read-only"):
        ops.limit = 3
    with pytest.raises(AttributeError, match="is a kernel"):
        ops.bump = 3


@pytest.mark.parametrize("options", [{}, {"debug": True}, {"instances": ["weigh<float>"]}, {"use_fast_math": True}])
def test_instances_share_the_variables(options):
    ops = cupola.module(SOURCE, **options)
    ops.weights = WEIGHTS
    calls = ops.calls
    assert weighed(ops, "float32") == [15, 17, 19]
    ops.bump[1, 1]()
    ops.weights[1, 0] = 10
    ops.scale = 3
    assert weighed(ops, "int32") == weighed(ops, "float32") == [38, 23, 26]
    assert calls.item() == 10


def test_an_instance_may_come_first(ops):
    assert weighed(ops, "float32") == weighed(ops, "int64") == [7, 7, 7]
    assert ops.calls.item() == 6


def test_each_module_has_its_own_variables_and_kernel_has_one_set(ops):
    ops.calls = 5
    assert cupola.module(SOURCE).calls.item() == 0
    source = SOURCE + "// only here"
    cupola.kernel(source, "bump")[1, 1]()
    out = cupola.empty(1, "int32")
    cupola.kernel(source, "weigh")[1, 1](out)
    assert out.item() == 8


def test_a_variable_keeps_its_code_alive():
    scale = cupola.module(SOURCE).scale
    assert scale.item() == 2


def test_variables_are_in_order_with_launches_on_other_streams():
    ops = cupola.module("""
        __device__ int value;
        __global__ void slow(int* x) { for (auto end = clock64() + 20000000; clock64() < end;) {} value = *x = 4; }
    """)
    ops.slow[1, 1](Device().allocate(4, stream=Device().create_stream()))
    assert ops.value.item() == 4


def test_an_instance_that_cannot_share_says_why():
    ops = cupola.module("""
        __device__ int n;
        template <class T> __device__ int* at = &n;
        template <class T> __global__ void k(T* x) { *x = ++*at<T>; }
    """)
    ops.n = 1
    with pytest.raises(RuntimeError, match=r"cannot share.*at<int> is the address of n.*instances"):
        ops.k[1, 1](cupola.empty(1, "int32"))


def test_statics_of_one_name_and_any_namespace_stay_apart_and_are_shared():
    ops = cupola.module("""
        namespace cuda { __device__ int count; }
        template <class T> __constant__ T unit = 1;
        __device__ int next(bool first) {
          if (first) { static int n = 10; return n++; } else { static int n = 20; return n++; }
        }
        template <class T> __global__ void k(T* x) {
          x[0] = next(x[0]), x[1] = next(x[1]), x[2] = ++cuda::count * unit<T>;
        }
    """)
    x, y = cupola.array([1, 0, 0], "int32"), cupola.array([1, 0, 0], "float32")
    ops.k[1, 1](x)
    ops["unit<float>"] = 5
    ops.k[1, 1](y)
    assert (x.numpy().tolist(), y.numpy().tolist()) == ([10, 20, 1], [11, 21, 10])


@pytest.mark.parametrize("qualifier", ["const", ""])
def test_pointers_to_functions_are_not_shared(qualifier):
    ops = cupola.module(f"""
        __device__ float f(float x) {{ return x + 1; }}
        __device__ float g(float x) {{ return x + 2; }}
        __device__ float (*{qualifier} table[2])(float) = {{f, g}};
        template <class T> __global__ void k(T* x) {{ *x = table[int(*x)](5); }}
    """)
    x, y = cupola.array([0], "float32"), cupola.array([1], "float64")
    ops.k[1, 1](x)
    if qualifier:
        ops.k[1, 1](y)
        assert (x.item(), y.item()) == (6, 7)
    else:
        with pytest.raises(RuntimeError, match=r"table may hold.*declared const.*instances"):
            ops.k[1, 1](y)


def test_struct_variables_take_what_launches_do(ops):
    class Pair(ctypes.Structure):
        _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_float)]

    rows = [(1, 1.5), (2, 2.5), (3, 3.5)]
    records = np.array(rows, [("a", "u4"), ("b", "f4")])
    for values in rows, records, records.tobytes(), records.astype(">i4,>f4"), (Pair * 3)(*rows), cupola.array(records):
        ops.pairs = bytes(8)
        ops.pairs = values
        assert ops.pairs.numpy().tolist() == rows
    ops.pairs[1] = Pair(7, 0.5)
    ops.pairs[2] = 8, 0.25
    assert copy.deepcopy(ops).pairs.numpy().tolist() == [rows[0], (7, 0.5), (8, 0.25)]
    for wrong in bytes(16), np.zeros(3), np.zeros(3, "f4,i4"), 1, (1, 2, 3), rows[:2]:
        with pytest.raises((TypeError, ValueError), match=r"structs|pairs has shape"):
            ops.pairs = wrong


def test_a_module_never_mixes_two_versions_of_a_header(tmp_path):
    header, source = tmp_path / "k.h", tmp_path / "k.cu"
    source.write_text('#include "k.h"')
    header.write_text("template <class T> __global__ void k(T* x, int) {}")
    cupola.kernel(source, "k")
    header.write_text(text := "template <class T> __global__ void k(T* x) { *x = 1; }")
    cupola.kernel(source, "k")[1, 1](cupola.empty(1, "int8"))
    ops = cupola.module(source)
    ops.k[1, 1](cupola.empty(1, "int8"))
    header.write_text(text)
    ops.k[1, 1](cupola.empty(1, "int16"))
    header.write_text(text.replace("1", "2"))
    with pytest.raises(RuntimeError, match="make the module again"):
        ops.k[1, 1](cupola.empty(1, "int32"))


def test_what_macros_declare_is_found():
    ops = cupola.module("""
        #define BOTH(k) __device__ short k##_count[2]; extern "C" __global__ void k(float v) { *k##_count = v; }
        BOTH(mark)
    """)
    ops.mark[1, 1](3)
    assert ops.mark.signature == "mark(float)"
    assert ops.mark_count.numpy().tolist() == [3, 0]


def test_a_wrong_name_lists_the_right_ones(ops):
    with pytest.raises(AttributeError, match=r'"bum".*bump, first, inner::grow, weigh, '):
        _ = ops.bum
    with pytest.raises(KeyError, match="bump"):
        ops["bum"]
    with pytest.raises(CUDAError, match=r"has these kernels: .*weigh<\.\.\.>"):
        ops["weig<int>"][1, 1](None)


@pytest.mark.parametrize("options", [{}, {"debug": True}, {"link_time_optimization": True}])
def test_several_files_are_linked(tmp_path, options):
    (tmp_path / "lib.cu").write_text("""
        __constant__ int offset;
        static __device__ int own = 100;
        __device__ int twice(int x) { return 2 * x + own++; }
    """)
    (tmp_path / "main.cu").write_text("""
        extern __constant__ int offset;
        static __device__ int own = 1000;
        __device__ int twice(int);
        template <class T> __global__ void apply(T* x) { *x = twice(*x) + offset + own++; }
    """)
    ops = cupola.module([tmp_path / "lib.cu", tmp_path / "main.cu"], **options)
    ops.offset = 10
    x, y = cupola.array([1], "int32"), cupola.array([1], "float32")
    ops.apply[1, 1](x)
    ops.apply[1, 1](y)
    assert (x.item(), y.item()) == (1112, 1114)
    with pytest.raises(ValueError, match="several variables"):
        _ = ops.own


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_the_values_and_its_own_variables(ops, clone):
    ops.weights = WEIGHTS
    ops.bump[1, 1]()
    other, weigh = clone((ops, ops.weigh))
    ops.weights = 0
    out = cupola.empty(3, "float32")
    weigh[1, 3](out)
    assert out.numpy().tolist() == [16, 18, 20]
    assert (other.calls.item(), ops.calls.item()) == (4, 1)


def test_a_kernel_pickles():
    kernel = cupola.kernel("__global__ void mark(int* x) { *x = V; }", "mark", define_macro={"V": 3}, lineinfo=True)
    assert isinstance(kernel, Kernel)
    clone, x = pickle.loads(pickle.dumps(kernel)), cupola.empty(1, "int32")
    launch(Device().default_stream, LaunchConfig(grid=1, block=1), clone, x)
    assert (x.item(), clone.signature) == (3, "mark(int*)")
    with pytest.raises(TypeError, match="pickle its ObjectCode"):
        pickle.dumps(Program("__global__ void k() {}").compile().get_kernel("k"))


def test_a_worker_needs_neither_the_file_nor_the_folder(tmp_path):
    (tmp_path / "ops.cu").write_text(SOURCE)
    ops = cupola.module(tmp_path / "ops.cu")
    ops.weights = WEIGHTS
    (tmp_path / "ops.cu").unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        work = "(out := cupola.empty(3, 'int32'), ops.weigh[1, 3](out))[0]"
        back = pool.submit(eval, f"(lambda cupola: {work})(__import__('cupola'))", {"ops": ops}).result()
    assert back.numpy().tolist() == [15, 17, 19]


def test_a_damaged_or_later_pickle_is_refused(ops):
    stored = pickle.dumps(ops)
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(stored.replace(b"weights", b"wEights", 1))
    with pytest.raises(ValueError, match="later Cupola"):
        pickle.loads(stored.replace(b"cupola-module-1", b"cupola-module-2"))


def test_graphs_take_a_modules_kernels(ops):
    ops.weights = WEIGHTS
    captured, added = cupola.zeros(3, "float64"), cupola.zeros(3, "int16")
    builder = Device().create_graph_builder().begin_building()
    ops.weigh[1, 3, builder.stream](captured)
    graphs = [builder.end_building().complete()]
    definition = cupola.core.graph.GraphDefinition()
    definition.launch(LaunchConfig(grid=1, block=3), ops.weigh, added)
    stream = Device().create_stream()
    for graph in [*graphs, definition.instantiate()]:
        graph.launch(stream)
    stream.sync()
    assert captured.numpy().tolist() == added.numpy().tolist() == [15, 17, 19]


@pytest.mark.gpu
def test_a_green_context_sees_the_variables(ops):
    gpu = Device()
    groups, _ = gpu.resources.sm.split(cupola.core.SMResourceOptions(count=16))
    stream = gpu.create_context(cupola.core.ContextOptions(resources=[groups[0]])).create_stream()
    ops.weights = WEIGHTS
    out = cupola.zeros(3, "float32")
    ops.weigh[1, 3, stream](out)
    stream.sync()
    assert out.numpy().tolist() == [15, 17, 19]
