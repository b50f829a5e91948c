"""Check that each room of the library includes only the rooms above it, and never Python."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Rooms on one line are peers, and may not include each other.
LAYERS = ["support", "pathfinder", "api", "runtime", "memory", "array", "ptx", "compiler", "launch", "graph io"]
LAYERS += ["system"]
RANK = {room: rank for rank, rooms in enumerate(LAYERS) for room in rooms.split()}
INCLUDE = re.compile(r'^#include (?:"(?:cupola/)?|<(?=Python|nanobind))([\w.]+)', re.MULTILINE)


def faults() -> Iterator[str]:
    for base in [ROOT / "src", ROOT / "include" / "cupola"]:
        for path in sorted(base.glob("*/**/*.?pp")):
            room = path.relative_to(base).parts[0]
            for used in INCLUDE.findall(path.read_text()):
                if used in ("Python.h", "nanobind") or (used != room and RANK.get(used, -1) >= RANK[room]):
                    yield f"{path.relative_to(ROOT)}: {room} may not use {used}"


sys.exit("\n".join(faults()) or 0)
