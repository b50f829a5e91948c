import contextlib
from ctypes import c_ssize_t

import numpy as np
import pytest

import cupola
import opengl
from cupola.core import CUDAError, Device, GraphicsResource, LaunchConfig, launch
from cupola.core.texture import ResourceDescriptor

SOURCE = """
extern "C" __global__ void triple(int* data) { data[threadIdx.x] *= 3; }
extern "C" __global__ void paint(cudaSurfaceObject_t surface) {
  surf2Dwrite(make_uchar4(threadIdx.x, threadIdx.y, 7, 255), surface, 4 * threadIdx.x, threadIdx.y);
}
"""


def test_mapping_and_unmapping(core, fake):
    stream, other = core.Device(0).create_stream(), core.Device(0).create_stream()
    resource = core.GraphicsResource.from_gl_buffer(2, flags=["write_discard", "none"])
    with pytest.raises(RuntimeError, match="not mapped"):
        resource.unmap()
    with resource.map(stream=stream) as buffer:
        view = core.utils.StridedMemoryView.from_buffer(buffer, shape=(512,), dtype=np.dtype("f"))
        assert (buffer.size, buffer.device_id, buffer.memory_resource, view.ptr) == (2048, 0, None, int(buffer.handle))
        assert repr(resource) == f"<GraphicsResource handle={resource.handle:#x} mapped>"
        with pytest.raises(RuntimeError, match="already mapped"):
            resource.map(stream=stream)
    assert not resource.is_mapped
    buffer = resource.map(stream=stream)
    resource.unmap(stream=other)
    assert buffer.size == 0
    resource.map(stream=stream)
    assert resource.is_mapped
    resource.close()
    assert (resource.is_closed, resource.is_mapped, resource.resource_handle) == (True, False, 0)
    with pytest.raises(RuntimeError, match="closed"):
        resource.map(stream=stream)
    assert "cuGraphicsGLRegisterBuffer flags=2" in fake.calls()
    unmaps = [int(call.split()[1], 16) for call in fake.calls() if call.startswith("cuGraphicsUnmap")]
    assert unmaps == [int(queue.handle) for queue in (stream, other, stream)]
    assert "graphics" not in fake.ledger()


def test_with_a_stream_a_block_gives_the_buffer(core, fake):
    with core.GraphicsResource.from_gl_buffer(1, stream=core.Device(0).create_stream()) as buffer:
        assert buffer.size == 1024
    assert buffer.is_closed
    with core.GraphicsResource.from_gl_image(4, opengl.TEXTURE_2D, flags=("read_only", "texture_gather")) as image:
        assert not image.is_mapped
    assert "cuGraphicsGLRegisterImage target=3553 flags=9" in fake.calls()
    assert "graphics" not in fake.ledger()
    with pytest.raises(ValueError, match="'fast'"):
        core.GraphicsResource.from_gl_buffer(1, flags="fast")


def test_an_image_maps_as_an_array(fake):
    stream = Device(0).create_stream()
    image = GraphicsResource.from_gl_image(4, opengl.TEXTURE_2D)
    with pytest.raises(CUDAError, match="use map_array"):
        image.map(stream=stream)
    with image.map_array(stream=stream) as array:
        assert (array.shape, array.format, array.num_channels, image.is_mapped) == ((4, 4), "uint8", 4, True)
    assert not image.is_mapped
    image.map_array(stream=stream)
    del image
    assert "graphics" not in fake.ledger()


@pytest.fixture
def gl():
    with contextlib.ExitStack() as stack:
        try:
            yield stack.enter_context(opengl.headless())
        except OSError as error:
            pytest.skip(f"needs OpenGL without a display: {error}")


@pytest.mark.gpu
def test_a_kernel_changes_an_opengl_buffer(gl):
    values, stream = np.arange(256, dtype="i"), Device(0).create_stream()
    name = gl.new("Buffer", opengl.ARRAY_BUFFER)
    gl.glBufferData(opengl.ARRAY_BUFFER, c_ssize_t(values.nbytes), values.ctypes, opengl.DYNAMIC_DRAW)
    with GraphicsResource.from_gl_buffer(name, stream=stream) as buffer:
        assert buffer.size == values.nbytes
        launch(stream, LaunchConfig(grid=1, block=256), cupola.kernel(SOURCE, "triple"), buffer)
    gl.glGetBufferSubData(opengl.ARRAY_BUFFER, c_ssize_t(0), c_ssize_t(values.nbytes), values.ctypes)
    assert list(values) == list(range(0, 768, 3))
    with pytest.raises(CUDAError, match="cannot register OpenGL object 999"):
        GraphicsResource.from_gl_buffer(999)


@pytest.mark.gpu
def test_a_kernel_paints_an_opengl_texture(gl):
    stream, pixels = Device(0).create_stream(), np.zeros((4, 8, 4), "u1")
    name = gl.new("Texture", opengl.TEXTURE_2D)
    gl.glTexStorage2D(opengl.TEXTURE_2D, 1, opengl.RGBA8, 8, 4)
    with GraphicsResource.from_gl_image(name, opengl.TEXTURE_2D, flags="surface_load_store") as image:
        resource = ResourceDescriptor.from_opaque_array(image.map_array(stream=stream))
        with Device(0).create_surface_object(resource=resource) as surface:
            launch(stream, LaunchConfig(grid=1, block=(8, 4)), cupola.kernel(SOURCE, "paint"), surface)
            stream.sync()
    gl.glGetTexImage(opengl.TEXTURE_2D, 0, opengl.RGBA, opengl.UNSIGNED_BYTE, pixels.ctypes)
    assert pixels.tolist() == [[[x, y, 7, 255] for x in range(8)] for y in range(4)]
