"""Reads the public headers with libclang."""

import re
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Diagnostic, Index, TranslationUnit

from .model import Entry, Page, Section

TOPICS = {
    "runtime": "Devices and streams",
    "memory": "Memory",
    "compiler": "Compiling",
    "launch": "Launching",
    "graph": "Graphs",
    "io": "Files",
    "system": "System",
    "pathfinder": "Pathfinder",
    "support": "Errors and utilities",
    "api": "Symbols and status codes",
}
CLASSES = (CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE, CursorKind.ENUM_DECL)
FUNCTIONS = (
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
    CursorKind.CONVERSION_FUNCTION,
    CursorKind.CONCEPT_DECL,
)
VALUES = (CursorKind.FIELD_DECL, CursorKind.VAR_DECL, CursorKind.ENUM_CONSTANT_DECL, CursorKind.TYPE_ALIAS_DECL)


def read(include: Path) -> list[Page]:
    """A page for each folder of `include`/cupola, with a section for each header."""
    headers = sorted((include / "cupola").rglob("*.hpp"))
    source = "".join(f'#include "{header}"\n' for header in headers)
    arguments = ["-std=c++20", "-w", "-nostdinc", f"-I{include}", *(f"-isystem{path}" for path in _system_folders())]
    unit = Index.create().parse("all.cpp", arguments, [("all.cpp", source)], TranslationUnit.PARSE_SKIP_FUNCTION_BODIES)
    if errors := [str(d) for d in unit.diagnostics if d.severity >= Diagnostic.Error and str(include) in str(d)]:
        raise SystemExit("\n".join(errors))

    found: dict[Path, list[Entry]] = {header: [] for header in headers}
    for namespace in unit.cursor.get_children():
        if namespace.kind == CursorKind.NAMESPACE and namespace.spelling == "cupola":
            found[Path(namespace.location.file.name)] += _entries(namespace, "cupola")
    pages = {topic: Page("C++", topic, []) for topic in TOPICS.values()}
    for header, entries in found.items():
        if entries:
            topic = TOPICS.get(header.parent.name, "Python extensions")
            section = Section(f"#include <{header.relative_to(include)}>", entries)
            pages.setdefault(topic, Page("C++", topic, [])).sections.append(section)
    return list(pages.values())


def _system_folders() -> list[str]:
    """libclang's wheel has no standard headers, so the compiler's own serve. Those for extensions need Python's too."""
    said = subprocess.run(["c++", "-xc++", "-E", "-v", "-"], input="", capture_output=True, text=True, check=True)
    binders = [Path(spec.origin) for name in ("nanobind", "pybind11") if (spec := find_spec(name)) and spec.origin]
    python = [sysconfig.get_path("include"), *(str(binder.with_name("include")) for binder in binders)]
    return re.findall(r"^ (/\S+)$", said.stderr, re.MULTILINE) + python


def _public(scope: Cursor) -> Iterator[Cursor]:
    for cursor in scope.get_children():
        if cursor.kind == CursorKind.FRIEND_DECL:
            yield from (friend for friend in cursor.get_children() if friend.kind in FUNCTIONS)
        elif cursor.access_specifier != AccessSpecifier.PRIVATE and not cursor.spelling.endswith("detail"):
            yield cursor


def _entries(scope: Cursor, prefix: str) -> list[Entry]:
    entries: list[Entry] = []
    for cursor in _public(scope):
        own = cursor.spelling if cursor.spelling.startswith("operator") else cursor.spelling.partition("<")[0]
        name = f"{prefix}::{own}"
        if cursor.kind == CursorKind.NAMESPACE:
            entries += _entries(cursor, name)
        elif cursor.kind in CLASSES and cursor.is_definition():
            entries.append(Entry(name, [_head(cursor)], _doc(cursor), members=_entries(cursor, name), is_class=True))
        elif cursor.kind in FUNCTIONS or (cursor.kind in VALUES and own != "kName"):
            entry = _leaf(cursor, name)
            if entries and entries[-1].name == name and entries[-1].doc and not entry.doc:
                entries[-1].signatures += entry.signatures
            elif entry.doc or not entry.signatures[0].endswith("= delete"):
                entries.append(entry)
    return entries


def _leaf(cursor: Cursor, name: str) -> Entry:
    text = _text(cursor)
    if cursor.location.file.name.endswith(".inc"):
        # A row of a table, whose last column is its description.
        kind = cursor.result_type if cursor.kind in FUNCTIONS else cursor.type
        signature = f"{kind.spelling} {cursor.spelling}{'() const' if cursor.kind in FUNCTIONS else ''}"
        description = re.search(r'(?:"[^"]*"\s*)+\)$', text)
        return Entry(name, [signature], "".join(description[0].split('"')[1::2]) if description else "")
    if cursor.kind == CursorKind.FIELD_DECL and "," in text.partition("=")[0].rpartition(">")[2]:
        text = f"{cursor.type.spelling} {cursor.spelling}"
    if cursor.kind in FUNCTIONS:
        rest = _source(cursor.location.file.name)[cursor.extent.end.offset :]
        if suffix := re.match(rb"\s*= (default|delete)", rest):
            text += suffix[0].decode()
    implied = cursor.kind in VALUES or re.search(r"(= default|= delete|\boverride)$", text)
    return Entry(name, [text], _doc(cursor), needs_doc=not implied)


def _head(cursor: Cursor) -> str:
    return _text(cursor).partition("{")[0].strip()


def _text(cursor: Cursor) -> str:
    """The declaration as it is written, with later lines aligned under the first."""
    start, end = cursor.extent.start, cursor.extent.end
    first, *rest = _source(start.file.name)[start.offset : end.offset].decode().split("\n")
    return "\n".join([first, *(line.removeprefix(" " * (start.column - 1)) for line in rest)])


def _doc(cursor: Cursor) -> str:
    return _unwrap(line.strip().removeprefix("///").strip() for line in (cursor.raw_comment or "").splitlines())


def _unwrap(lines: Iterable[str]) -> str:
    return "\n\n".join(" ".join(paragraph) for filled, paragraph in groupby(lines, bool) if filled)


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()
