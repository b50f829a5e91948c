"""Check that each folder of the C++ source includes only the folders above it, and that the library has no Python."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Folders in one string are peers, and may not include each other. `interpreter` and `binding` are only in python/src.
LAYERS = ["support", "pathfinder", "api", "interpreter", "binding", "runtime", "memory", "array"]
LAYERS += ["texture", "ptx", "compiler", "launch", "graph io tune", "nvml checkpoint", "doctor"]
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders.split()}
# A file directly in a tree, such as all.hpp, may use every folder. So no folder may use it.
TOP = "the top"
RANK[TOP] = len(LAYERS)
ONLY = {"ptx": {"support"}}
EMULATOR_USES = {"support", "ptx"}
# The manual names these headers, so their paths are fixed.
LAYER_OF = {
    "cupola/memory/view.hpp": "array",
    "cupola/memory/graphics.hpp": "texture",
    "cupola/memory/tensor_map.hpp": "texture",
    "cupola/memory/texture.hpp": "texture",
    "cupola/system/device.hpp": "nvml",
    "cupola/system/checkpoint.hpp": "checkpoint",
    "cupola/system/diagnosis.hpp": "doctor",
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
PYTHON = re.compile(r"Python\.h|nanobind/|pybind11/")


def layer(name: str) -> str:
    """The layer of a file, from the name by which it is included."""
    folder, slash, _ = name.removeprefix("cupola/").partition("/")
    return LAYER_OF.get(name, folder if slash else TOP)


def faults(root: Path) -> Iterator[str]:
    public, private, python = root / "include", root / "src", root / "python" / "src"
    for tree, visible in [(public, [public]), (private, [public, private]), (python, [public, python])]:
        for path in sorted([*tree.rglob("*.?pp"), *tree.rglob("*.inc")]):
            own, shown = layer(path.relative_to(tree).as_posix()), path.relative_to(root)
            if own not in RANK:
                yield f"{shown}: {own} is not a known layer"
                continue
            for name in INCLUDE.findall(path.read_text()):
                used = layer(name)
                if PYTHON.match(name):
                    if tree != python and (tree, own) != (public, TOP):
                        yield f"{shown}: the library may not use {name}"
                elif ".." in Path(name).parts or (path.parent not in visible and (path.parent / name).is_file()):
                    yield f"{shown}: include {name} by its path from the top"
                elif any((each / name).is_file() for each in visible):
                    if used != own and (RANK.get(used, RANK[TOP]) >= RANK[own] or used not in ONLY.get(own, RANK)):
                        yield f"{shown}: {own} may not use {name}, which is in {used}"
                elif any((each / name).is_file() for each in (private, python, root / "emulator")):
                    yield f"{shown}: {name} is private to another tree"
    yield from emulator_faults(root)


def emulator_faults(root: Path) -> Iterator[str]:
    """The emulated GPU is a driver of its own. It has folders named as the library's, and its own come first."""
    emulator = root / "emulator"
    for path in sorted(path for pattern in ("*.?pp", "*.h", "*.inc") for path in emulator.rglob(pattern)):
        shown = path.relative_to(root)
        for name in INCLUDE.findall(path.read_text()):
            is_librarys = any((root / tree / name).is_file() for tree in ("include", "src", "python/src"))
            if ".." in Path(name).parts:
                yield f"{shown}: include {name} by its path from the top"
            elif PYTHON.match(name):
                yield f"{shown}: the emulator may not use {name}"
            elif is_librarys and not (emulator / name).is_file() and layer(name) not in EMULATOR_USES:
                yield f"{shown}: the emulator may not use {name}, which is in {layer(name)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(ROOT)) or 0)
