"""Reads the Python package by importing it."""

import dataclasses
import enum
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .model import Entry, Page, Section

# cupola.bindings is left out: it follows NVIDIA's C headers, function for function.
PACKAGES = ["cupola.core", "cupola.io", "cupola.pathfinder"]
MODULES = ["cupola", "cupola.cache"]
NATIVE = ["cupola._core", "cupola._system"]
# As in cuda.core, public calls return this in spite of its name.
RETURNED = ["_MemPoolAttributes"]
# The first pattern that a qualified name matches gives its topic.
TOPICS = {
    "Switching and building": r"^cupola\.(replace_cuda|\w+_dir)$",
    "System": r"\.(system|_system|checkpoint)\.",
    "Files": r"\.io\.",
    "Pathfinder": r"\.pathfinder\.",
    "Textures": r"texture|TensorMap|Graphics|ArrayFormat|(Address|Filter|Read)Mode",
    "Graphs": r"graph|Graph(?!MemoryResource)",
    "Compiling": r"(?i)cache|program|link|code|compiler|pch|nvrtc",
    "Launching": r"(?i)kernel|launch|occupancy",
    "Memory": r"(?i)mem|buffer|batch|copy|host|managed|pointer|layout|alloc|access|pool",
    "Devices and streams": r"",
}
ORDER = ["Devices and streams", "Memory", "Compiling", "Launching", "Graphs", "Textures", "Files", "System"]
# The protocols that are worth showing. Python itself says what they mean, so they need no docstring.
PROTOCOLS = ("__init__", "__call__", "__getitem__", "__sub__", "__enter__", "__dlpack__", "__cuda_stream__")


def read() -> list[Page]:
    """A page for each topic, with a section for each module."""
    pages = {topic: Page("Python", topic, []) for topic in [*ORDER, *TOPICS]}
    first_module: dict[int, ModuleType] = {}
    public, private = _modules()
    for module in public + private:
        title = module.__name__ if module in public else "Made by other objects"
        for name, value in _exports(module) if module in public else _classes(module):
            # What one module has under two names stands under both.
            if callable(value) and first_module.setdefault(id(value), module) is not module:
                continue
            entry = _entry(f"{module.__name__}.{name}", value)
            sections = pages[next(topic for topic, rule in TOPICS.items() if re.search(rule, entry.name))].sections
            if not sections or sections[-1].title != title:
                sections.append(Section(title, []))
            sections[-1].entries.append(entry)
    return list(pages.values())


def _modules() -> tuple[list[ModuleType], list[ModuleType]]:
    names = [*MODULES, *PACKAGES]
    for package in PACKAGES:
        names += [info.name for info in pkgutil.walk_packages(importlib.import_module(package).__path__, package + ".")]
    modules = [importlib.import_module(name) for name in NATIVE + sorted(names)]
    return [m for m in modules if "._" not in m.__name__], [m for m in modules if "._" in m.__name__]


def _exports(module: ModuleType) -> Iterator[tuple[str, Any]]:
    if not hasattr(module, "__all__"):
        yield from _classes(module)
    for name in getattr(module, "__all__", ()):
        if not inspect.ismodule(value := getattr(module, name)):
            yield name, value


def _classes(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """The classes of a private module. Programs meet them as results, though they never import them."""
    if module.__name__.endswith(("._light", "._option_fields")):
        return
    for name, value in sorted(vars(module).items()):
        ours = isinstance(value, type) and (module.__name__ in NATIVE or value.__module__ == module.__name__)
        if ours and (not name.startswith("_") or name in RETURNED):
            yield name, value


def _entry(name: str, value: Any) -> Entry:
    own = name.rpartition(".")[2]
    if isinstance(value, type):
        bases = ", ".join(base.__name__ for base in value.__bases__ if base is not object and base.__name__[0] != "_")
        head = f"class {own}({bases})".removesuffix("()")
        return Entry(name, [head], _class_doc(value), members=_members(name, value), is_class=True)
    if isinstance(value, property):
        getter = _entry(name, value.fget)
        kind = getter.signatures[0].partition(" -> ")[2] or "object"
        return Entry(name, [f"{own}: {kind}{'' if value.fset else '  # read-only'}"], getter.doc or _plain_doc(value))
    if isinstance(value, staticmethod | classmethod):
        entry = _entry(name, value.__func__)
        entry.signatures = [f"@{type(value).__name__}\n{signature}" for signature in entry.signatures]
        return entry
    if overloads := getattr(value, "__nb_signature__", None):
        signatures = [_native_signature(own, text, defaults) for text, _, defaults in overloads]
        return Entry(name, signatures, "\n\n".join(inspect.cleandoc(doc) for _, doc, _ in overloads if doc))
    if inspect.isroutine(value) or hasattr(value, "__wrapped__"):
        return Entry(name, [f"def {own}{_signature(value)}"], inspect.cleandoc(value.__doc__ or ""))
    if inspect.isdatadescriptor(value):
        return Entry(name, [own], inspect.cleandoc(value.__doc__ or ""), not inspect.ismemberdescriptor(value))
    return Entry(name, [own], "", needs_doc=False)


def _members(prefix: str, kind: type) -> list[Entry]:
    if issubclass(kind, enum.Enum):
        return [Entry(f"{prefix}.{n}", [f"{n} = {m.value!r}"], "", False) for n, m in kind.__members__.items()]
    fields = _fields(kind)
    members = [Entry(f"{prefix}.{name}", [text], "", needs_doc=False) for name, text in fields.items()]
    # What a private base gives is shown on the class itself.
    owners = [
        base for base in kind.__mro__ if base is kind or base.__name__[0] == "_" or base.__name__ == kind.__name__
    ]
    for name, value in {name: value for base in reversed(owners) for name, value in vars(base).items()}.items():
        if name in PROTOCOLS and _is_offered(kind, name, value) and not fields:
            members.append(dataclasses.replace(_entry(f"{prefix}.{name}", value), needs_doc=False))
        elif not name.startswith("_") and name not in fields:
            # nanobind keeps a static method as a plain function.
            value = staticmethod(value) if type(value).__name__ == "nb_func" else value
            members.append(_entry(f"{prefix}.{name}", value))
    return members


def _is_offered(kind: type, name: str, value: object) -> bool:
    """False for a constructor that only raises."""
    return name != "__init__" or "(self, *args" not in _entry(name, value).signatures[0]


def _fields(kind: type) -> dict[str, str]:
    """Those of a dataclass or a named tuple, as they would be declared."""
    if not (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")):
        return {}
    return {name: _unquoted(str(parameter)) for name, parameter in inspect.signature(kind).parameters.items()}


def _class_doc(kind: type) -> str:
    """Without what `dataclass` and `NamedTuple` make up for a class that has none."""
    doc = inspect.cleandoc(vars(kind).get("__doc__") or "")
    return "" if doc.startswith(f"{kind.__name__}(") else doc


def _plain_doc(value: property) -> str:
    return "" if hasattr(value.fget, "__nb_signature__") else inspect.cleandoc(value.__doc__ or "")


def _signature(function: Any) -> str:
    try:
        return _unquoted(str(inspect.signature(function)))
    except ValueError:
        return "(...)"


def _unquoted(signature: str) -> str:
    """Postponed annotations print as strings, and enums in angle brackets."""
    return _short(re.sub(r"<([\w.]+): [^>]*>", r"\1", re.sub(r"(: |-> )(['\"])([^>]+?)\2", r"\1\3", signature)))


def _native_signature(name: str, text: str, defaults: tuple[object, ...] | None) -> str:
    def default(found: re.Match[str]) -> str:
        value = (defaults or ())[int(found[2])]
        return str(value) if found[1] else repr(value)

    return _short(re.sub(r"\\(=?)(\d+)", default, f"def {name}{text[text.index('(') :]}"))


def _short(text: str) -> str:
    """Types without their modules."""
    return re.sub(r"\b(cupola|collections|typing|pathlib|os)(\.[a-z_]\w*)*\.(?=[A-Z_])", "", text)
