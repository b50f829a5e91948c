"""A GPU's answers to every form. `make record-instructions` runs this on one.

The file is xz: a line of JSON, and then each form's values in the order of that line, as little-endian numbers of their
registers' sizes. It holds the values of a form's first cases and a digest of all. With --whole it holds every value,
and CUPOLA_TEST_RECORDING can name such a file to the test.
"""

import argparse
import hashlib
import json
import lzma
import multiprocessing
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emulator.instructions.operands import CASES, KINDS, operands
from emulator.instructions.table import FORMS, run

VERSION = 1
RECORDING = Path(os.environ.get("CUPOLA_TEST_RECORDING") or Path(__file__).with_name("recording.xz"))


@dataclass(frozen=True)
class Answer:
    values: np.ndarray
    results_digest: str
    operands_digest: str


def digest(values):
    return hashlib.sha256(values.astype("<u8").tobytes()).hexdigest()[:8]


def kept_cases(form):
    """A digest cannot show that values are near, so a form with a tolerance keeps more."""
    width = sum(KINDS[name].bits for name in form.results) // 8
    return min(CASES, max(32, (4096 if form.tolerance else 2048) // width))


def save(path, gpu, results, whole=False):
    entries, chunks = {}, []
    for form in FORMS:
        values = results[form.name]
        count, sizes = CASES if whole else kept_cases(form), [KINDS[name].bits // 8 for name in form.results]
        entries[form.name] = [count, sizes, digest(values), digest(operands(form.operands))]
        chunks += [row[:count].astype(f"<u{size}").tobytes() for row, size in zip(values, sizes, strict=True)]
    header = json.dumps({"version": VERSION, "gpu": gpu, "forms": entries}).encode()
    path.write_bytes(lzma.compress(b"".join([header, b"\n", *chunks]), preset=1 if whole else 9))


def load(path=RECORDING):
    line, _, data = lzma.decompress(path.read_bytes()).partition(b"\n")
    header, answers, offset = json.loads(line), {}, 0
    if header["version"] != VERSION:
        raise ValueError(f"{path} is a recording of version {header['version']}, not {VERSION}")
    for name, (count, sizes, *digests) in header["forms"].items():
        rows = []
        for size in sizes:
            rows.append(np.frombuffer(data, f"<u{size}", count, offset))
            offset += count * size
        answers[name] = Answer(np.array(rows, np.uint64), *digests)
    return answers


def run_form(index):
    return FORMS[index].name, run(FORMS[index])


def main():
    from cupola.core import Device

    parser = argparse.ArgumentParser(description="Record a GPU's answers to every instruction form.")
    parser.add_argument("path", nargs="?", type=Path, default=RECORDING)
    parser.add_argument("--whole", action="store_true", help="keep the values of all cases")
    options = parser.parse_args()
    gpu = Device(0).name
    if "emulated" in gpu:
        parser.error("this needs a real GPU")
    # The driver's compiler takes most of the time.
    with multiprocessing.get_context("spawn").Pool(4) as pool:
        results = dict(pool.map(run_form, range(len(FORMS))))
    save(options.path, gpu, results, options.whole)


if __name__ == "__main__":
    main()
