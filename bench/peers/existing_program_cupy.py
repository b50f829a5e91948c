"""examples/existing_program.py, with CuPy."""

from pathlib import Path

import cupy

ops = cupy.RawModule(code=(Path(__file__).parents[2] / "examples/vector_add.cu").read_text(), backend="nvcc")
a, total = cupy.arange(1000, dtype="float32"), cupy.empty(1000, "float32")
ops.get_function("_Z3addPKfS0_Pfi")((4,), (256,), (a, a, total, cupy.int32(1000)))
assert total[-1].item() == 1998
