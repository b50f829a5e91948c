"""Saving safetensors, and loading them into arrays that exist."""

import os

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import cupola
from cupola import io

WEIGHTS = {
    "flag": np.array([True, False, True]),
    "layer.0/wëight": np.arange(12, dtype="float32").reshape(3, 4),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "int16"),
    "large": np.arange(3 << 20, dtype="int32"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in found.items():
        np.testing.assert_array_equal(
            array if isinstance(array, np.ndarray) else array.numpy(), expected[name], strict=True
        )


def blank():
    return {name: cupola.zeros(array.shape, array.dtype) for name, array in WEIGHTS.items()}


@pytest.mark.parametrize("place", [cupola.array, np.array])
def test_the_safetensors_package_reads_it(path, place):
    io.save_safetensors(path, {name: place(array) for name, array in WEIGHTS.items()}, {"format": "np"})
    assert_same(load_file(path), WEIGHTS)
    assert safe_open(path, "np").metadata() == {"format": "np"}
    assert os.listdir(path.parent) == [path.name]


def test_strided_arrays_are_saved_and_filled_by_value(path):
    host = np.arange(600, dtype="float32").reshape(20, 30)
    io.save_safetensors(path, {"gpu": cupola.array(host).T, "host": host[::-2]})
    assert_same(load_file(path), {"gpu": host.T, "host": host[::-2]})
    into = {"gpu": cupola.zeros((20, 30), "float32").T, "host": np.zeros((30, 10), "float32").T}
    io.load_safetensors(path, into=into)
    assert_same(into, {"gpu": host.T, "host": host[::-2]})


def test_a_failed_save_leaves_the_old_file(path):
    save_file(WEIGHTS, path)
    path.chmod(0o640)

    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        io.save_safetensors(path, blank(), progress=stop)
    for wrong in {"__metadata__": np.zeros(1)}, {"z": np.zeros(1, "complex128")}, {"list": [1]}, {1: np.zeros(1)}:
        with pytest.raises((TypeError, ValueError)):
            io.save_safetensors(path, wrong)
    assert_same(load_file(path), WEIGHTS)
    assert os.listdir(path.parent) == [path.name]
    io.save_safetensors(path, {})
    assert load_file(path) == {} and path.stat().st_mode & 0o777 == 0o640


def test_into_fills_the_arrays_themselves(path):
    save_file(WEIGHTS, path)
    into = blank()
    io.load_safetensors(path, into=into | {"tied": into["large"]})
    assert_same(into, WEIGHTS)
    some = blank()
    io.load_safetensors(path, into=some, names=["scalar"])
    assert some["scalar"].item() == 2.5 and some["large"][1].item() == 0


def test_tied_weights_must_be_equal_in_the_file(path):
    save_file({"a": np.ones(3), "b": np.ones(3), "c": np.zeros(3)}, path)
    x = cupola.full(3, 5.0)
    with pytest.raises(ValueError, match="differ there and are one array here"):
        io.load_safetensors(path, into={"a": x, "b": x, "c": x})
    assert x[0].item() == 5
    io.load_safetensors(path, into={"a": x, "b": x}, names=["a", "b"])
    assert x[0].item() == 1


def test_nothing_is_loaded_unless_all_fits(path):
    save_file(WEIGHTS, path)
    into = blank() | {"flag": cupola.zeros(4, "bool"), "scalar": cupola.zeros((), "float32"), "more": cupola.zeros(1)}
    del into["empty"]
    with pytest.raises(ValueError, match="nothing was loaded") as caught:
        io.load_safetensors(path, into=into)
    assert all(f'"{name}"' in str(caught.value) for name in ["flag", "scalar", "more", "empty"])
    frozen = np.array(0.0)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match=r"scalar.*read-only"):
        io.load_safetensors(path, into=blank() | {"large": into["large"], "scalar": frozen})
    assert into["large"][1].item() == 0


@pytest.mark.gpu
def test_a_torch_model(path):
    torch = pytest.importorskip("torch")
    load = pytest.importorskip("safetensors.torch").load_file

    def make():
        layers = [torch.nn.Conv2d(64, 256, 3), torch.nn.BatchNorm2d(4), torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)]
        layers[3].weight = layers[2].weight
        return torch.nn.Sequential(*layers).to("cuda", torch.bfloat16, memory_format=torch.channels_last)

    source, target = make(), make()
    with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
        torch.cuda.synchronize()
        torch.cuda._sleep(10**8)
        source[2].weight.add_(1)
        io.save_safetensors(path, source)
    io.load_safetensors(path, into=target)
    for found in load(path, "cuda"), target.state_dict():
        assert all(torch.equal(found[name], tensor) for name, tensor in source.state_dict().items())


def test_metadata_that_is_not_text_is_refused_by_its_key(tmp_path):
    with pytest.raises(TypeError, match=r'metadata\["step"\] must be of type str, not int'):
        io.save_safetensors(tmp_path / "weights", {}, {"step": 3})
    assert list(tmp_path.iterdir()) == []
