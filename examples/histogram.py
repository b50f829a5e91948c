"""Count the bytes of a file on the GPU, and check the counts on the CPU. Usage: histogram.py [FILE]"""

import sys
from array import array
from collections import Counter
from pathlib import Path

import cupola
from cupola.core import Device

text = Path(sys.argv[1] if len(sys.argv) > 1 else __file__).read_bytes()

gpu = Device()
stream = gpu.create_stream()
histogram = cupola.kernel(Path(__file__).with_suffix(".cu"), "histogram")

counts = array("Q", [0] * 256)
data = gpu.allocate(len(text), stream=stream)
totals = gpu.allocate(256 * counts.itemsize, stream=stream)
data.copy_from(text, stream=stream)
totals.fill(0, stream=stream)
histogram[len(text) // 4096 + 1, 256, stream](data, data.size, totals)
totals.copy_to(counts, stream=stream)

agrees = Counter(dict(enumerate(counts))) == Counter(text)
print(f"Byte {counts.index(max(counts))} is the commonest: {max(counts)} of {len(text)}.", end=" ")
print("The CPU agrees." if agrees else "The CPU disagrees!")
sys.exit(0 if agrees else 1)
