"""The import hook. Every process that opts in loads it at start-up, so it imports next to nothing."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

from cupola._compat.modules import ALIASES, VIEWS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType

_ROOTS = {"cuda.core", "cuda.bindings", "cuda.pathfinder"}


def is_served(name: str) -> bool:
    """Whether a module belongs to one of NVIDIA's three packages."""
    return ".".join(name.split(".")[:2]) in _ROOTS


def _fill_view(module: ModuleType, sources: Sequence[str]) -> None:
    """Give `module` the names of its sources, each looked up on first use.

    A package needs a module of its own: Python hangs its children on it, and they must not turn up in Cupola's.
    """

    def look_up(name: str) -> object:
        child = f"{module.__name__}.{name}"
        if child in ALIASES or child in VIEWS:
            return import_module(child)
        if not name.startswith("__") or name in ("__version__", "__all__", "__file__"):
            for source in map(import_module, sources):
                if hasattr(source, name):
                    setattr(module, name, getattr(source, name))
                    return getattr(source, name)
        raise AttributeError(f"module {module.__name__!r}, which Cupola serves, has no attribute {name!r}")

    def names() -> list[str]:
        return sorted({*vars(module), *(name for source in sources for name in dir(import_module(source)))})

    vars(module).update(__getattr__=look_up, __dir__=names)


class Finder:
    """Finds and loads NVIDIA's module names. The other `cuda.*` packages are left to Python."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name == "cuda" and PathFinder.find_spec(name) is None:
            # With no loader, a namespace package.
            return ModuleSpec(name, None, is_package=True)
        if name in ALIASES or name in VIEWS:
            return ModuleSpec(name, self, origin="cupola", is_package=name in VIEWS)  # type: ignore[arg-type]
        if path == [] and name.rpartition(".")[0] == "cuda":
            # The namespace was made above. Another package may have come into it since, as in a notebook.
            found = PathFinder.find_spec("cuda")
            if found and found.submodule_search_locations:
                sys.modules["cuda"].__path__ = found.submodule_search_locations
                return PathFinder.find_spec(name, found.submodule_search_locations)
        # None is final here, since the packages have an empty path: NVIDIA's files are never reached.
        return None

    def find_distributions(self, context: DistributionFinder.Context) -> Iterator[Distribution]:
        from cupola._compat.distributions import find

        return find(context)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in VIEWS:
            _fill_view(module, VIEWS[name])
            if name == "cuda.pathfinder":
                # nvmath tells this error from others by its module.
                module.DynamicLibNotFoundError.__module__ = name
        elif ":" in ALIASES[name]:
            source, function = ALIASES[name].split(":")
            getattr(import_module(source), function)(module)
        else:
            # The very module, whose attributes are the fastest to reach.
            sys.modules[name] = import_module(ALIASES[name])
