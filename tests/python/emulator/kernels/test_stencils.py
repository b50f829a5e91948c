import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from cupola.core.texture import ResourceDescriptor
from emulator.kernels.source import output


def test_blur(source, random):
    image = random.integers(0, 256, (21, 37)).astype("f4")
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    expected = (windows * np.outer([1, 2, 1], [1, 2, 1])).sum((2, 3))
    assert_array_equal(source.run("blur", (3, 3), (16, 8), image, output(image.shape, "f4"), 37, 21), expected)


def test_laplacian(source, random):
    u = random.random((12, 12, 12))
    expected = sum(np.roll(u, step, axis) for step in (-1, 1) for axis in range(3)) - 6 * u
    assert_allclose(source.run("laplacian", (2, 4, 3), (6, 3, 4), u, output(u.shape, "f8"), 12), expected, atol=1e-14)


def test_life(source, random):
    board = random.integers(0, 2, (32, 32), "u1")
    result = source.run("life", 1, (32, 32), board.copy(), 5)
    for _ in range(5):
        around = sum(np.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - board
        board = ((around == 3) | (board == 1) & (around == 2)).astype("u1")
    assert_array_equal(result, board)


def test_edit_distance(source, random):
    a, b = random.integers(0, 4, (2, 60), "i1")
    row = list(range(61))
    for i, letter in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(above[j] + (letter != other), above[j + 1] + 1, row[j] + 1))
    assert source.run("edit_distance", 1, 60, a, b, output(1)) == row[-1]


def test_fft(source, random):
    x = random.normal(size=512).astype("f4").view("c8")
    assert_allclose(source.run("fft", 1, 128, x.copy(), 8, shmem_size=x.nbytes), np.fft.fft(x), atol=1e-4)


def test_gravity(source, random):
    bodies = random.random((128, 4), "f4")
    offsets = (bodies[None, :, :3] - bodies[:, None, :3]).astype("f8")
    expected = (offsets * bodies[:, 3:] * ((offsets**2).sum(2, keepdims=True) + 0.1) ** -1.5).sum(1)
    assert_allclose(source.run("gravity", 2, 64, bodies, output((128, 3), "f4")), expected, atol=1e-3)


def opaque(source, image):
    options = {"shape": image.shape[::-1], "format": "float32", "num_channels": 1, "is_surface_load_store": True}
    array = source.device.create_opaque_array(options)
    array.copy_from(image, stream=source.stream)
    return array


def test_texture(source, random):
    image = random.integers(0, 256, (6, 10)).astype("f4")
    resource = ResourceDescriptor.from_opaque_array(opaque(source, image))
    texture = source.device.create_texture_object(resource=resource, options={"filter_mode": "linear"})
    padded = np.pad(image, (0, 1), "edge")
    rows = 0.75 * padded[:, :-1] + 0.25 * padded[:, 1:]
    shifted = source.run("shift_image", 1, (10, 6), texture, output(image.shape, "f4"), 0.25, 0.5)
    assert_array_equal(shifted, (rows[:-1] + rows[1:]) / 2)


def test_surface(source, random):
    image = random.random((6, 10), "f4")
    array, mirrored = opaque(source, image), np.empty_like(image)
    surface = source.device.create_surface_object(resource=ResourceDescriptor.from_opaque_array(array))
    source.run("mirror_image", 1, (10, 6), surface)
    array.copy_to(mirrored, stream=source.stream)
    assert_array_equal(mirrored, image[:, ::-1])
