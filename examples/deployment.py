"""Compiles a kernel ahead of time and saves weights, then loads both as a machine with no compiler would."""

import tempfile
from pathlib import Path

import cupola
from cupola import io
from cupola.core import Device, Program

SOURCE = "template <class T> __global__ void scale(T* x, const T* by) { x[threadIdx.x] *= by[threadIdx.x]; }"

with tempfile.TemporaryDirectory() as name:
    code, weights = Path(name, "scale.fatbin"), Path(name, "model.safetensors")
    # As `cupola compile scale.cu --arch ... --name 'scale<float>' --name 'scale<int>'` does.
    targets = [f"sm_{Device().arch}", f"compute_{Device().arch}"]
    Program(SOURCE).compile_fatbin(targets, ["scale<float>", "scale<int>"]).save(code)
    io.save_safetensors(weights, {"gain": cupola.array([1, 2, 3], "float32")})

    ops, model = cupola.module(code), {"gain": cupola.empty(3, "float32")}
    io.load_safetensors(weights, into=model)

x = cupola.full(3, 10, "float32")
ops.scale[1, 3](x, model["gain"])
print(x, ops.scale, sep="\n")
assert x.numpy().tolist() == [10, 20, 30]
