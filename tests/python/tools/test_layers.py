"""tools/layers.py, on small made-up trees."""

import runpy

import pytest

from harness import ON_GPU, ROOT

pytestmark = pytest.mark.skipif(ON_GPU, reason="reads only the source")

SOUND = {
    "include/cupola/cupola.hpp": '#include "cupola/memory/buffer.hpp"',
    "include/cupola/python.hpp": "#include <Python.h>",
    "include/cupola/runtime/stream.hpp": "#include <memory>",
    "include/cupola/memory/buffer.hpp": '#include "cupola/runtime/stream.hpp"',
    "include/cupola/memory/view.hpp": "",
    "include/cupola/io/file.hpp": "",
    "src/memory/state.hpp": "",
    "src/memory/buffer.cpp": '#include "memory/state.hpp"',
    "python/src/binding/binding.hpp": "#include <nanobind/nanobind.h>",
    "python/src/memory/buffer.cpp": '#include "binding/binding.hpp"\n#include "cupola/memory/buffer.hpp"',
    "python/src/core_module.cpp": '#include "cupola/cupola.hpp"',
    "src/ptx/tokens.hpp": "",
    "emulator/memory/region.hpp": '#include "ptx/tokens.hpp"',
    "emulator/driver/exports.h": '#include "memory/region.hpp"',
}


def faults(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(runpy.run_path(ROOT / "tools" / "layers.py")["faults"](root))


def test_a_sound_tree_passes(tmp_path):
    assert faults(tmp_path, SOUND) == []


@pytest.mark.parametrize(
    ("file", "included", "fault"),
    [
        # Upward, in each of the three trees.
        ("src/runtime/a.cpp", '"cupola/memory/buffer.hpp"', "which is in memory"),
        ("src/runtime/a.inc", '"memory/state.hpp"', "which is in memory"),
        ("include/cupola/runtime/a.hpp", "<cupola/memory/buffer.hpp>", "which is in memory"),
        ("python/src/runtime/a.cpp", '"cupola/memory/buffer.hpp"', "which is in memory"),
        ("src/memory/a.cpp", '"cupola/memory/view.hpp"', "which is in array"),
        ("src/graph/a.cpp", '"cupola/io/file.hpp"', "which is in io"),
        ("src/ptx/a.cpp", '"cupola/runtime/stream.hpp"', "which is in runtime"),
        # Through an umbrella header.
        ("src/doctor/a.cpp", '"cupola/cupola.hpp"', "which is in the top"),
        ("python/src/runtime/a.cpp", '"cupola/cupola.hpp"', "which is in the top"),
        # By a relative path.
        ("src/runtime/a.cpp", '"../memory/state.hpp"', "by its path from the top"),
        ("src/memory/a.cpp", '"state.hpp"', "by its path from the top"),
        # Python in the library.
        ("src/memory/a.cpp", "<Python.h>", "the library may not use Python.h"),
        ("include/cupola/memory/a.hpp", "<nanobind/nanobind.h>", "the library may not use nanobind"),
        ("src/memory/a.cpp", '"cupola/python.hpp"', "which is in the top"),
        # Another tree's private header.
        ("src/memory/a.cpp", '"binding/binding.hpp"', "private to another tree"),
        ("python/src/memory/a.cpp", '"memory/state.hpp"', "private to another tree"),
        ("include/cupola/memory/a.hpp", '"memory/state.hpp"', "private to another tree"),
        # The emulated GPU and the library.
        ("emulator/memory/a.cpp", '"memory/state.hpp"', "the emulator may not use memory/state.hpp"),
        ("emulator/driver/a.h", '"cupola/runtime/stream.hpp"', "which is in runtime"),
        ("emulator/driver/a.cpp", '"../../src/memory/state.hpp"', "by its path from the top"),
        ("emulator/driver/a.cpp", "<Python.h>", "the emulator may not use Python.h"),
        ("src/memory/a.cpp", '"driver/exports.h"', "private to another tree"),
        ("src/extras/a.cpp", "<memory>", "extras is not a known layer"),
    ],
)
def test_a_fault_is_named(tmp_path, file, included, fault):
    [found] = faults(tmp_path, SOUND | {file: f"  #  include {included}\n"})
    assert found.startswith(f"{file}: ") and fault in found
