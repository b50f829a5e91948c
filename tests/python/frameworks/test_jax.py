"""cupola.jax. With no GPU, each program is traced and lowered for CUDA, and only its shapes are compared."""

import os
import subprocess

import numpy
import pytest

import cupola
from cupola.core import Device
from harness import ON_GPU, ROOT, run_python

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = pytest.importorskip("jax")
jnp = jax.numpy

SOURCE = """
#include <cupola/kernel.cuh>
template <class T> __global__ void saxpy(float a, const T* x, T* y, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] = float(y[i]) + a * float(x[i]);
}
template <class T> __global__ void ends(cupola::view<T> first, cupola::view<const T, 2> x, T* last) {
  first(threadIdx.x) = x(threadIdx.x, 0), last[threadIdx.x] = x(threadIdx.x, x.extent(1) - 1);
}
__global__ void bits(const unsigned* x, unsigned* y) { *y = *x >> 23; }
__global__ void nothing(const float* x) {}
"""
ops = cupola.module(SOURCE)


def saxpy(x, y):
    return cupola.jax.call(ops.saxpy.over(x.size), 2.0, x, cupola.jax.aliased(y), x.size)


def ends(x):
    column = jax.ShapeDtypeStruct(x.shape[:1], x.dtype)
    return cupola.jax.call(ops.ends[1, len(x)], column, x, column)


def agree(function, plain, *args, tolerance=1e-5):
    expected = plain(*args)
    traced = jax.jit(function).trace(*args)
    assert "cupola_launch" in traced.lower(lowering_platforms=("cuda",)).as_text()
    results = jax.jit(function)(*args) if ON_GPU else jax.eval_shape(function, *args)
    for result, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if ON_GPU:
            numpy.testing.assert_allclose(result.astype("float32"), wanted.astype("float32"), tolerance, tolerance)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
def test_an_aliased_input_keeps_its_values_for_its_other_uses(dtype):
    x = jnp.arange(50).astype(dtype)
    agree(lambda x, y: (saxpy(x, y), y + 1, saxpy(x, x)), lambda x, y: (2 * x + y, y + 1, 3 * x), x, x[::-1])


def test_outputs_stand_anywhere_and_a_transposed_input_arrives_in_c_order():
    agree(lambda x: ends(x.T), lambda x: (x[0], x[-1]), jnp.arange(12.0).reshape(3, 4))


def test_empty_and_unchecked_arrays():
    agree(saxpy, jnp.add, jnp.zeros(0), jnp.zeros(0))
    out = jax.ShapeDtypeStruct((), "uint32")
    agree(lambda x: cupola.jax.call(ops.bits[1, 1], cupola.unchecked(x), out), lambda x: jnp.uint32(127), jnp.ones(1))


def test_vmap_and_scan():
    x, y = jnp.arange(12.0).reshape(3, 4), jnp.ones(3)
    agree(jax.vmap(saxpy, (1, None)), lambda x, y: 2 * x.T + y, x, y)
    agree(lambda x, y: jax.lax.scan(lambda y, x: (saxpy(x, y), None), y, x.T)[0], lambda x, y: 2 * x.sum(1) + y, x, y)


def test_shard_map():
    mesh, rows = jax.sharding.Mesh(jax.devices(), ("rows",)), jax.sharding.PartitionSpec("rows")
    x = jnp.arange(16.0 * mesh.size).reshape(-1, 4)

    def local(x):
        first, last = ends(x)
        assert jax.typeof(first) == jax.typeof(x[:, 0])
        return jax.lax.scan(lambda y, x: (saxpy(x, y), None), last, first[None])[0]

    sharded = jax.shard_map(local, mesh=mesh, in_specs=rows, out_specs=rows)
    agree(sharded, lambda x: 2 * x[:, 0] + x[:, -1], x)
    with pytest.raises(ValueError, match="replicat"):
        jax.eval_shape(jax.shard_map(ends, mesh=mesh, in_specs=rows, out_specs=jax.sharding.PartitionSpec()), x)


def test_grad_under_shard_map(example):
    from jax_ops import swiglu

    mesh, rows = jax.sharding.Mesh(jax.devices(), ("rows",)), jax.sharding.PartitionSpec("rows")
    whole = jax.sharding.PartitionSpec()

    def gradient(gate):
        def local(x, weight):
            return jax.lax.psum((gate(x, x) * weight).sum(), "rows")

        return jax.grad(jax.shard_map(local, mesh=mesh, in_specs=(rows, whole), out_specs=whole), (0, 1))

    agree(gradient(swiglu), gradient(lambda g, up: jax.nn.silu(g) * up), jnp.arange(4.0 * mesh.size), jnp.float32(3))


def test_custom_vjp_gives_plain_jaxs_gradients(example):
    from jax_ops import rmsnorm, swiglu

    def gradient(norm, gate):
        return jax.grad(lambda x, weight: gate(norm(x, weight), x).sum(), (0, 1))

    def plain_norm(x, weight):
        return x * jax.lax.rsqrt((x**2).mean(-1, keepdims=True) + 1e-6) * weight

    args = jnp.sin(jnp.arange(15.0)).reshape(3, 5), jnp.arange(5.0)
    agree(gradient(rmsnorm, swiglu), gradient(plain_norm, lambda g, up: jax.nn.silu(g) * up), *args, tolerance=1e-4)


@pytest.mark.gpu
def test_a_call_outside_jit_leaves_its_inputs_and_does_not_wait():
    x, y = jnp.ones(4), jnp.ones(4)
    assert (saxpy(x, y).tolist(), y.tolist()) == ([3] * 4, [1] * 4)
    # The kernel ends only once the host has gone on, or else after ten seconds. Its flag is fixed in its source,
    # since a call takes no address.
    flag = cupola.core.LegacyPinnedMemoryResource().allocate(4)
    source = f"""__global__ void wait(int* seen) {{
      auto* flag = (volatile int*){int(flag.handle)}ull;
      for (long long end = clock64() + 20'000'000'000; !*flag && clock64() < end;) {{}}
      *seen = *flag; }}"""
    value = numpy.from_dlpack(flag).view("int32")
    value[0] = 0
    launch = cupola.module(source).wait[1, 1]
    seen = jax.jit(lambda: cupola.jax.call(launch, jax.ShapeDtypeStruct((), "int32")))()
    value[0] = 7
    assert seen.item() == 7


@pytest.mark.gpu
def test_a_refused_launch_is_an_error_of_jaxs():
    with pytest.raises(Exception, match="1024"):
        ends(jnp.ones((2000, 2)))[0].block_until_ready()


def test_wrong_arguments_are_refused_while_tracing():
    x, launch, aliased = jnp.ones(4), ops["saxpy<float>"][1, 4], cupola.jax.aliased
    for args, message in [
        ((launch, 2.0, 1 << 40, aliased(x), 4), "raw address in argument 2"),
        ((launch, 2.0, x, x, 4), "argument 3 is written, and an input never changes"),
        ((launch, 2.0, aliased(x), aliased(x), 4), "argument 2 is given as an output"),
        ((launch, 2.0, x.astype("int32"), aliased(x), 4), "not an array of int32"),
        ((launch, 2.0, x, aliased(x)), "takes 4 arguments, got 3"),
        ((launch, 2.0, x, aliased(x), -1), "does not fit"),
        ((launch, x[0], x, aliased(x), 4), "take it by pointer"),
        ((launch, 2.0, cupola.zeros(4, "float32"), aliased(x), 4), "framework's own"),
        ((ops.nothing[1, 1], x), "no output"),
        ((ops.nothing, x), r"kernel\[grid, block\]"),
        ((ops.nothing[1, 1, Device().default_stream], x), "framework's stream"),
    ]:
        with pytest.raises((TypeError, ValueError, OverflowError), match=message):
            jax.eval_shape(lambda args=args: cupola.jax.call(*args))


def test_xla_accepts_the_handler_and_carries_its_errors():
    code = """
        import jax, cupola
        from cupola import _core
        jax.ffi.register_ffi_target("probe", _core._xla_handler(), platform="cpu")
        jax.ffi.ffi_call("probe", jax.ShapeDtypeStruct((), "int32"))(launch=3).block_until_ready()
    """
    assert "takes one attribute" in run_python(code=code, env={"JAX_PLATFORMS": "cpu"}, check=False).stderr


def test_our_structs_have_the_layout_of_xlas():
    fields = {
        "Extension Link": "type:type next:next",
        "Version Api_Version": "major:major_version minor:minor_version",
        "Metadata Metadata": "version:api_version traits:traits",
        "MetadataExtension Metadata_Extension": "metadata:metadata",
        "ErrorRequest Error_Create_Args": "message:message code:errc",
        "StreamRequest Stream_Get_Args": "context:ctx stream:stream",
        "Api Api": "create_error:XLA_FFI_Error_Create get_stream:XLA_FFI_Stream_Get",
        "Buffer Buffer": "data:data rank:rank shape:dims",
        "Buffers Args": "count:size items:args",
        "Buffers Rets": "count:size items:rets",
        "Text ByteSpan": "data:ptr size:len",
        "Attributes Attrs": "count:size types:types values:attrs",
        "CallFrame CallFrame": "api:api context:ctx operands:args results:rets attributes:attrs",
    }
    checks = [
        "offsetof({}, {}) == offsetof(XLA_FFI_{}, {})".format(
            *(name for pair in zip(structs.split(), field.split(":"), strict=True) for name in pair)
        )
        for structs, names in fields.items()
        for field in names.split()
    ]
    checks += ["kMetadataExtension == XLA_FFI_Extension_Metadata", "kStringAttribute == XLA_FFI_AttrType_STRING"]
    checks += ["kInvalidArgument == XLA_FFI_Error_Code_INVALID_ARGUMENT"]
    source = '#include "xla/ffi/api/c_api.h"\n#include "launch/xla_abi.hpp"\nusing namespace cupola::xla;\n'
    # Releases differ in its name.
    source += "using XLA_FFI_Link = decltype(XLA_FFI_Metadata_Extension::extension_base);\n"
    source += "".join(f"static_assert({check});\n" for check in checks)
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        "-isystem",
        jax.ffi.include_dir(),
        "-I",
        ROOT / "src",
        "-xc++",
        "-",
    ]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
