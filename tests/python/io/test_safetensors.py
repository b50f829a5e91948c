import json
import random
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from cupola import io
from cupola.core import Buffer, Device
from harness import ON_GPU

# The format's types, with their bits and PyTorch's names for them.
TYPES = {
    "BOOL": (8, "bool"),
    **{f"U{bits}": (bits, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"I{bits}": (bits, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"F{bits}": (bits, f"float{bits}") for bits in (16, 32, 64)},
    "BF16": (16, "bfloat16"),
    "C64": (64, "complex64"),
    "F8_E4M3": (8, "float8_e4m3fn"),
    "F8_E4M3FNUZ": (8, "float8_e4m3fnuz"),
    "F8_E5M2": (8, "float8_e5m2"),
    "F8_E5M2FNUZ": (8, "float8_e5m2fnuz"),
    "F8_E8M0": (8, "float8_e8m0fnu"),
    "F4": (4, "float4_e2m1fn_x2"),
    "F6_E2M3": (6, "uint8"),
    "F6_E3M2": (6, "uint8"),
}


def content(view, size):
    host = bytearray(size)
    Buffer.from_handle(view.ptr, size).copy_to(host, stream=Device(0).default_stream)
    return host


def assert_agrees_with_the_package(tensors, *paths):
    expected = {name: entry for path in paths for name, entry in safetensors.deserialize(path.read_bytes())}
    assert tensors.keys() == expected.keys()
    for name, entry in expected.items():
        assert content(tensors[name], len(entry["data"])) == entry["data"]
        if TYPES[entry["dtype"]][0] >= 8:
            assert list(tensors[name].shape) == entry["shape"]


@pytest.fixture
def every_type(tmp_path):
    header, end = {}, 0
    for name, (bits, _) in TYPES.items():
        header[name] = {"dtype": name, "shape": [2, 4], "data_offsets": [end, end := end + bits]}
    text = json.dumps(header).encode()
    path = tmp_path / "types.safetensors"
    path.write_bytes(struct.pack("<Q", len(text)) + text + b"\1\0" * 4 + random.Random(0).randbytes(end - 8))
    return path


def test_the_table_has_every_type_of_the_package():
    text = b'{"a": {"dtype": "?", "shape": [], "data_offsets": [0, 0]}}'
    with pytest.raises(safetensors.SafetensorError) as caught:
        safetensors.deserialize(struct.pack("<Q", len(text)) + text)
    names = str(caught.value).split("`")[3::2]
    assert len(names) > 10 and set(names) <= TYPES.keys()


@pytest.mark.fake
def test_every_type_agrees_with_the_package(every_type):
    assert_agrees_with_the_package(io.load_safetensors(every_type), every_type)


@pytest.mark.gpu
def test_torch_takes_every_type_without_a_copy(every_type):
    torch = pytest.importorskip("torch")
    views = io.load_safetensors(every_type)
    for entry in io.SafetensorsHeader.read(every_type).tensors:
        tensor = torch.from_dlpack(views[entry.name])
        assert tensor.dtype == getattr(torch, TYPES[entry.dtype][1]) and tensor.data_ptr() == views[entry.name].ptr
        assert (
            bytes(tensor.view(torch.uint8).flatten().tolist()) == every_type.read_bytes()[entry.offset :][: entry.size]
        )


@pytest.mark.gpu
def test_tensors_equal_load_files_and_outlive_their_views(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    shapes = [(), (0, 3), (7,), (1000, 999), (3, 5, 2**16)]
    types = [torch.bfloat16, torch.float32, torch.int64, torch.bool]
    save_file({f"{t} {s}": (torch.randn(s) * 9).to(t) for t in types for s in shapes}, tmp_path / "model.safetensors")
    ours = {name: torch.from_dlpack(view) for name, view in io.load_safetensors(tmp_path).items()}
    io.File(tmp_path / "model.safetensors").read().fill(0, stream=Device(0).default_stream)
    theirs = load_file(tmp_path / "model.safetensors", device="cuda")
    assert ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


def test_a_sharded_checkpoint(tmp_path):
    generator = np.random.default_rng(0)
    weight_map = {}
    for shard in range(3):
        arrays = {f"layer.{shard}.{n}.é": generator.random((n, 333), np.float32) for n in range(5)}
        safetensors.numpy.save_file(arrays, tmp_path / f"model-{shard}.safetensors", {"format": "np"})
        weight_map |= dict.fromkeys(arrays, f"model-{shard}.safetensors")
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 1}, "weight_map": weight_map}), "utf-8-sig")
    seen = []
    for path in (index, tmp_path):
        tensors = io.load_safetensors(path, progress=lambda *counts: seen.append(counts))
        assert_agrees_with_the_package(tensors, *tmp_path.glob("*.safetensors"))
    assert seen[-1] == (3 * 10 * 333 * 4,) * 2
    assert list(io.load_safetensors(index, names=["layer.1.2.é"])) == ["layer.1.2.é"]
    assert io.SafetensorsHeader.read(tmp_path / "model-0.safetensors").metadata == {"format": "np"}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_an_index_as_people_save_it(tmp_path, encoding, newline):
    safetensors.numpy.save_file({"é": np.ones(2)}, tmp_path / "1.safetensors")
    text = json.dumps({"weight_map": {"é": "1.safetensors"}}, indent="\t", ensure_ascii=False)
    (tmp_path / "model.safetensors.index.json").write_text(text + "\n\n", encoding, newline=newline)
    if encoding == "latin-1":
        with pytest.raises(ValueError, match=r"index\.json is not valid JSON: .* UTF-8"):
            io.load_safetensors(tmp_path)
    else:
        assert list(io.load_safetensors(tmp_path)) == ["é"]


def test_a_headers_members_are_converted_once(every_type):
    header = io.SafetensorsHeader.read(every_type)
    assert header.tensors is header.tensors and header.metadata is header.metadata
    tensors = header.tensors
    del header
    assert [entry.name for entry in tensors] == list(TYPES)


def test_a_download_that_was_cut_off_is_refused(every_type):
    every_type.write_bytes(every_type.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"types\.safetensors .* overruns the file"):
        io.load_safetensors(every_type)


@pytest.mark.skipif(ON_GPU, reason="downloads a model, and a machine with a GPU may have no network")
def test_a_published_model_agrees_with_the_package():
    from pathlib import Path

    from huggingface_hub import hf_hub_download

    path = Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    tensors = io.load_safetensors(path)
    assert tensors["fc.weight"].shape == (1000, 512) and tensors["fc.weight"].dtype == np.float32
    assert_agrees_with_the_package(tensors, path)
