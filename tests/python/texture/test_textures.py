import gc
import struct

import numpy as np
import pytest

import cupola
from cupola.core import CUDAError, Device, LaunchConfig, launch
from cupola.core.texture import ResourceDescriptor

SOURCE = """
extern "C" __global__ void sample(float* out, cudaTextureObject_t texture, const float* at, float level) {
  out[threadIdx.x] = tex2DLod<float>(texture, at[2 * threadIdx.x], at[2 * threadIdx.x + 1], level);
}
extern "C" __global__ void fetch(int* out, cudaTextureObject_t texture) {
  out[threadIdx.x] = tex1Dfetch<short2>(texture, threadIdx.x).y;
}
extern "C" __global__ void paint(cudaSurfaceObject_t surface) {
  const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
  surf3Dwrite(100 * z + 10 * y + x, surface, x * sizeof(int), y, z);
}
"""


def array_of(device, shape=(4, 2), format="float32", num_channels=1, **more):
    return device.create_opaque_array({"shape": shape, "format": format, "num_channels": num_channels, **more})


@pytest.mark.parametrize("shape", [(24,), (6, 4), (2, 3, 4)])
def test_an_array_round_trips(core, shape):
    device = core.Device(0)
    stream = device.create_stream()
    sent = np.arange(48, dtype=np.int16)
    first, second = (array_of(device, shape, np.int16, 2) for _ in range(2))
    assert (first.shape, first.format, first.element_bytes, first.size_bytes) == (shape, "int16", 4, 96)
    between = device.allocate(100, stream=stream)
    first.copy_from(sent, stream=stream)
    assert first.copy_to(between, stream=stream) is between
    second.copy_from(between, stream=stream)
    received = second.copy_to(bytearray(96), stream=stream)
    stream.sync()
    assert received == sent.tobytes()


@pytest.mark.parametrize(
    ("memory", "error"),
    [(bytearray(31), ValueError), (np.zeros(16, "f")[::2], ValueError), ([0] * 8, TypeError), (bytes(32), BufferError)],
)
def test_bad_copies(core, memory, error):
    with pytest.raises(error):
        array_of(core.Device(0)).copy_to(memory, stream=core.Device(0).create_stream())


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        *(("shape", shape, ValueError) for shape in [(), (4, 0), (1, 1, 1, 1)]),
        ("shape", 4, TypeError),
        *(("format", format, ValueError) for format in ["f4", np.float64, None, object()]),
        *(("num_channels", count, ValueError) for count in [3, True, "1"]),
        ("num_levels", 0, ValueError),
    ],
)
def test_bad_options(core, field, value, error):
    fields = {"shape": (4,), "format": "uint8", "num_channels": 1, "num_levels": 1, field: value}
    with pytest.raises(error, match=f"(?i){field}"):
        core.texture.MipmappedArrayOptions(**fields)


def test_mipmap_levels(core):
    mipmap = core.Device(0).create_mipmapped_array(core.texture.MipmappedArrayOptions((8, 4), "uint8", 4, 3, True))
    assert repr(mipmap) == "MipmappedArray(shape=(8, 4), format=UINT8, num_channels=4, num_levels=3)"
    for level in (-1, 3):
        with pytest.raises(ValueError, match="level"):
            mipmap.get_level(level)
    level = mipmap.get_level(2)
    mipmap.close()
    assert (level.shape, level.is_surface_load_store, mipmap.handle, mipmap.shape) == ((2, 1), True, 0, (8, 4))
    level.copy_from(bytes(8), stream=core.Device(0).create_stream())


def test_descriptors(core):
    device, describe = core.Device(0), core.texture.ResourceDescriptor
    buffer = device.allocate(4096, stream=device.create_stream())
    row = describe.from_linear(buffer, format=np.float32, num_channels=2)
    assert repr(row) == "ResourceDescriptor(kind='linear', format=FLOAT32, num_channels=2, size_bytes=4096)"
    assert (row.source, row.width, describe.from_opaque_array(array_of(device)).format) == (buffer, None, None)
    for size in (0, -8, 12, 8192):
        with pytest.raises(ValueError, match="size_bytes"):
            describe.from_linear(buffer, format="float32", num_channels=2, size_bytes=size)
    for width, height, pitch in [(0, 4, 64), (8, 4, 16), (8, 400, 64)]:
        with pytest.raises(ValueError, match=r"width|pitch_bytes"):
            describe.from_pitch2d(buffer, format="uint8", num_channels=4, width=width, height=height, pitch_bytes=pitch)
    with pytest.raises(TypeError, match="OpaqueArray"):
        describe.from_opaque_array(buffer)
    with pytest.raises(ValueError, match="array-backed"):
        device.create_surface_object(resource=row)
    buffer.close()
    with pytest.raises(RuntimeError, match="closed"):
        device.create_texture_object(resource=row)


def test_sampling_reaches_the_driver(core, fake):
    device = core.Device(0)
    resource = core.texture.ResourceDescriptor.from_opaque_array(array_of(device))
    options = core.texture.TextureObjectOptions(
        ("wrap", "mirror"), "linear", "normalized_float", True, True, True, True, 4, "linear", 0.5, 1, 3, (1, 2, 3, 4)
    )
    with device.create_texture_object(resource=resource, options=options) as texture:
        assert (texture.resource, texture.options, texture.device) == (resource, options, device)
    assert (texture.resource, texture.handle) == (None, 0)
    device.create_texture_object(resource=resource)
    assert [call.split(" ", 2)[2] for call in fake.calls() if call.startswith("cuTexObjectCreate")] == [
        "address=022 filter=11 flags=114 anisotropy=4 levels=0.5,1,3 border=1;2;3;4;",
        "address=111 filter=00 flags=1 anisotropy=0 levels=0,0,0 border=0;0;0;0;",
    ]
    for field, value, error in [
        ("address_mode", (), ValueError),
        ("address_mode", ("wrap", 1), ValueError),
        ("address_mode", 42, TypeError),
        ("filter_mode", "cubic", ValueError),
        ("border_color", (1, 2), ValueError),
        ("max_anisotropy", -1, ValueError),
    ]:
        with pytest.raises(error, match=field):
            device.create_texture_object(resource=resource, options={field: value})


def test_what_the_gpu_would_ignore_warns():
    resource = ResourceDescriptor.from_opaque_array(array_of(Device(0), format="uint8"))
    with pytest.warns(RuntimeWarning, match="needs floats"):
        Device(0).create_texture_object(resource=resource, options={"filter_mode": "linear"})
    with pytest.warns(RuntimeWarning, match="clamps instead"):
        Device(0).create_texture_object(resource=resource, options={"address_mode": "wrap"})


def test_a_surface_is_an_argument_and_keeps_its_array(fake):
    device = Device(0)
    paint, stream = cupola.kernel(SOURCE, "paint"), device.create_stream()
    array = array_of(device, is_surface_load_store=True)
    surface = device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array))
    array.close()
    launch(stream, LaunchConfig(grid=1, block=1), paint, surface)
    assert struct.unpack_from("Q", bytes(fake.last_launch().parameters)) == (surface.handle,)
    assert "array: 1" in fake.ledger()
    surface.close()
    gc.collect()
    assert "array" not in fake.ledger()
    with pytest.raises(RuntimeError, match="closed"):
        launch(stream, LaunchConfig(grid=1, block=1), paint, surface)


def test_a_graph_keeps_the_surface_that_it_uses(fake):
    builder = Device(0).create_graph_builder().begin_building()
    resource = ResourceDescriptor.from_opaque_array(array_of(Device(0), is_surface_load_store=True))
    with Device(0).create_surface_object(resource=resource) as surface:
        launch(builder, LaunchConfig(grid=1, block=1), cupola.kernel(SOURCE, "paint"), surface)
    graph = builder.end_building().complete()
    builder.close()
    assert "surface: 1" in fake.ledger()
    graph.close()
    assert "surface" not in fake.ledger()


def pinned(values):
    buffer = cupola.core.LegacyPinnedMemoryResource().allocate(values.nbytes)
    view = np.from_dlpack(buffer).view(values.dtype).reshape(values.shape)
    view[...] = values
    return buffer, view


def sample(texture, points, level=0.0):
    stream = Device(0).create_stream()
    out, results = pinned(np.zeros(len(points), "f"))
    config = LaunchConfig(grid=1, block=len(points))
    at, _ = pinned(points)
    launch(stream, config, cupola.kernel(SOURCE, "sample"), out, texture, at, level)
    stream.sync()
    return results


def bilinear(image, points, mode):
    """The GPU's filter, on the CPU. `points` are normalised (x, y)."""
    margin = max(image.shape)
    padded = np.pad(image, margin, {"clamp": "edge", "mirror": "symmetric", "border": "constant"}.get(mode, mode))
    position = points * image.shape[::-1] - 0.5 + margin
    (x, y), (a, b) = np.floor(position).astype(int).T, (position % 1).T
    return (1 - b) * ((1 - a) * padded[y, x] + a * padded[y, x + 1]) + b * (
        (1 - a) * padded[y + 1, x] + a * padded[y + 1, x + 1]
    )


@pytest.mark.parametrize("mode", ["wrap", "clamp", "mirror", "border"])
@pytest.mark.parametrize("kind", ["array", "bytes", "pitch2d"])
def test_filtered_samples_match_the_cpu(mode, kind):
    device, random = Device(0), np.random.default_rng(1)
    stream = device.create_stream()
    image = random.integers(0, 256, (8, 16)).astype("u1" if kind == "bytes" else "f")
    if kind == "pitch2d":
        buffer = device.allocate(8 * 128, stream=stream)
        rows, _ = pinned(np.pad(image, [(0, 0), (0, 16)]))
        buffer.copy_from(rows, stream=stream)
        stream.sync()
        resource = ResourceDescriptor.from_pitch2d(
            buffer, format="float32", num_channels=1, width=16, height=8, pitch_bytes=128
        )
    else:
        resource = ResourceDescriptor.from_opaque_array(array_of(device, (16, 8), image.dtype))
        resource.source.copy_from(image, stream=stream)
    options = {"address_mode": mode, "filter_mode": "linear", "normalized_coords": True}
    if kind == "bytes":
        options["read_mode"] = "normalized_float"
    points = random.uniform(-0.5, 1.5, (512, 2)).astype("f")
    samples = sample(device.create_texture_object(resource=resource, options=options), points)
    # The weights have 8 bits.
    np.testing.assert_allclose(
        samples * (255 if kind == "bytes" else 1), bilinear(image.astype("f"), points, mode), atol=2
    )


def test_levels_are_blended():
    device = Device(0)
    mipmap = device.create_mipmapped_array({"shape": (4, 4), "format": "float32", "num_channels": 1, "num_levels": 9})
    assert mipmap.num_levels == 3
    for level in range(3):
        mipmap.get_level(level).copy_from(np.full(16, 10 * level, "f"), stream=device.default_stream)
    options = {"normalized_coords": True, "mipmap_filter_mode": "linear", "max_mipmap_level_clamp": 2}
    texture = device.create_texture_object(resource=ResourceDescriptor.from_mipmapped_array(mipmap), options=options)
    centre = np.array([[0.5, 0.5]], "f")
    assert [sample(texture, centre, level)[0] for level in (0, 1.5, 2)] == pytest.approx([0, 15, 20], abs=0.2)


def test_surfaces_and_rows():
    device = Device(0)
    stream = device.create_stream()
    array = array_of(device, (4, 3, 2), "int32", is_surface_load_store=True)
    surface = device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array))
    launch(stream, LaunchConfig(grid=1, block=(4, 3, 2)), cupola.kernel(SOURCE, "paint"), surface)
    buffer = array.copy_to(device.allocate(array.size_bytes, stream=stream), stream=stream)
    expected = np.fromfunction(lambda z, y, x: 100 * z + 10 * y + x, (2, 3, 4))
    np.testing.assert_array_equal(array.copy_to(np.zeros((2, 3, 4), "i"), stream=stream), expected)

    pairs, _ = pinned(np.arange(48, dtype="h") * -1)
    buffer.copy_from(pairs, stream=stream)
    row = device.create_texture_object(resource=ResourceDescriptor.from_linear(buffer, format="int16", num_channels=2))
    out, results = pinned(np.zeros(24, "i"))
    launch(stream, LaunchConfig(grid=1, block=24), cupola.kernel(SOURCE, "fetch"), out, row)
    stream.sync()
    assert list(results) == list(range(-1, -48, -2))


def test_a_captured_copy_runs_with_the_graph():
    stream, array, received = Device(0).create_stream(), array_of(Device(0)), bytearray(32)
    builder = stream.create_graph_builder().begin_building()
    array.copy_from(bytes(range(32)), stream=builder)
    array.copy_to(received, stream=builder)
    graph = builder.end_building().complete()
    array.close()
    graph.launch(stream)
    stream.sync()
    assert received == bytes(range(32))


def test_the_drivers_refusals_are_explained():
    device = Device(0)
    buffer = device.allocate(4096, stream=device.default_stream)
    image = ResourceDescriptor.from_pitch2d(buffer, format="uint8", num_channels=1, width=8, height=4, pitch_bytes=20)
    with pytest.raises(CUDAError, match="pitch_bytes must be a multiple of 32"):
        device.create_texture_object(resource=image)
    with pytest.raises(CUDAError, match=r"largest texture of that rank is \d+ x \d+"):
        array_of(device, (1, 1 << 20))
