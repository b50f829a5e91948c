"""What `importlib.metadata` says of NVIDIA's packages: the versions that are served, whatever is installed."""

import os
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import Distribution, DistributionFinder, MetadataPathFinder
from pathlib import Path
from typing import Any

_PACKAGES = {
    "cuda-bindings": "cupola.bindings",
    "cuda-core": "cupola.core",
    "cuda-pathfinder": "cupola.pathfinder",
    # It holds no code, and is numbered as the bindings are.
    "cuda-python": "cupola.bindings",
}


class _Served(Distribution):
    """All but the version is the installed distribution's, if there is one: builds find `.pxd` files through it."""

    def __init__(self, name: str, installed: Distribution | None) -> None:
        self._name = name
        self._installed = installed

    def read_text(self, filename: str) -> str | None:
        text = self._installed.read_text(filename) if self._installed else None
        if filename != "METADATA":
            return text
        text = text or f"Metadata-Version: 2.1\nName: {self._name}\nVersion: 0\n"
        version = import_module(_PACKAGES[self._name]).__version__
        return re.sub(r"(?m)^Version: .*", f"Version: {version}", text, count=1)

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return self._installed.locate_file(path) if self._installed else Path(__file__).parents[2] / path


def find(context: DistributionFinder.Context) -> Iterator[Distribution]:
    """Answers only a question by name, so that pip and other tools that list folders see what is really in them."""
    name = re.sub(r"[-_.]+", "-", context.name or "").lower()
    if name in _PACKAGES and context.path is sys.path:
        yield _Served(name, next(iter(MetadataPathFinder.find_distributions(context)), None))
