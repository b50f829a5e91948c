"""The kernel of a program that was written for nvcc, with its `main` and its host headers."""

from pathlib import Path

import cupola

ops = cupola.module(Path(__file__).with_name("vector_add.cu"))
a, total = cupola.array(range(1000), "float32"), cupola.empty(1000, "float32")
ops.add.over(1000)(a, a, total, 1000)
assert total[-1].item() == 1998
