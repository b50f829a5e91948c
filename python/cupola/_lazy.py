"""Names that a package imports on first use: `dataclasses` alone takes longer to import than Cupola."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def defer(namespace: dict[str, Any], homes: dict[str, str]) -> None:
    """Make each name in `homes` an attribute of the module that `namespace` belongs to, imported from its home.

    A name whose home ends in that name is the module itself.
    """

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        module = __import__(homes[name], fromlist=["_"])
        namespace[name] = value = module if homes[name].endswith(f".{name}") else getattr(module, name)
        return value

    namespace["__getattr__"] = load
    namespace["__dir__"] = lambda: sorted({*namespace, *homes})


def public_names(namespace: dict[str, Any]) -> list[str]:
    """The names in a module that have no underscore in front, but for those of other modules."""
    return sorted(
        name
        for name, value in namespace.items()
        if name[0] != "_" and name != "TYPE_CHECKING" and type(value).__name__ != "module"
    )


def export(namespace: dict[str, Any], homes: dict[str, str]) -> None:
    """As `defer`, and make `__all__` from those names and the module's own, so that none is listed twice."""
    namespace["__all__"] = public_names(namespace | homes)
    defer(namespace, homes)
