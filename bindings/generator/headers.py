"""Reads a library's headers with libclang."""

import re
from collections.abc import Iterator
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TranslationUnit, Type, TypeKind

from .model import GeneratorError

SHIMS = Path(__file__).resolve().parents[1] / "shims"
_TYPES = (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL, CursorKind.ENUM_DECL, CursorKind.TYPEDEF_DECL)


class Headers:
    """The declarations of some headers, without those of the system's headers that they include."""

    def __init__(self, names: list[str], defines: list[str], cuda: Path, system: list[str]) -> None:
        self._source = "".join(f"#include <{name}>\n" for name in names)
        # libclang's wheel has no stddef.h, so the compiler's own folders serve.
        self._arguments = [f"-I{SHIMS}", f"-I{cuda}", "-w", "-ferror-limit=0"]
        self._arguments += [f"-D{name}" for name in defines] + [f"-isystem{folder}" for folder in system]
        self._folders = (str(SHIMS), str(cuda))
        unit = self._parse(self._source, TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD)
        if errors := [str(d) for d in unit.diagnostics if d.severity >= Diagnostic.Error]:
            raise GeneratorError("\n".join(errors))

        self.functions: dict[str, Cursor] = {}
        self.types: list[Cursor] = []
        self.macros: dict[str, list[str]] = {}
        for cursor in filter(self.owns, unit.cursor.get_children()):
            if cursor.kind == CursorKind.FUNCTION_DECL:
                self.functions[cursor.spelling] = cursor
            elif cursor.kind in _TYPES and cursor.is_definition():
                self.types.append(cursor)
            elif cursor.kind == CursorKind.MACRO_DEFINITION:
                self.macros[cursor.spelling] = [token.spelling for token in cursor.get_tokens()][1:]
        self.typedefs = {c.spelling: c for c in self.types if c.kind == CursorKind.TYPEDEF_DECL}
        self.constants = self._evaluate([name for name, body in self.macros.items() if body])

    def owns(self, cursor: Cursor) -> bool:
        """Whether NVIDIA's headers or our shims declare it."""
        file = cursor.location.file
        return bool(file and file.name.startswith(self._folders))

    def _parse(self, source: str, options: int = 0) -> TranslationUnit:
        options |= TranslationUnit.PARSE_SKIP_FUNCTION_BODIES
        return Index.create().parse("headers.c", self._arguments, [("headers.c", source)], options)

    def _evaluate(self, names: list[str]) -> dict[str, int]:
        """Has the compiler fold each macro into an enumerator. Those that are not integers fail, and are dropped."""
        lines = [f"enum {{ bits_{n} = (long long)({n}) }}; enum {{ sign_{n} = (__int128)({n}) < 0 }};" for n in names]
        unit = self._parse(self._source + "\n".join(lines))
        failed = {d.location.line for d in unit.diagnostics if d.severity >= Diagnostic.Error}
        values = {
            member.spelling: member.enum_value
            for enum in unit.cursor.get_children()
            if enum.kind == CursorKind.ENUM_DECL and not self.owns(enum) and enum.location.line not in failed
            for member in enum.get_children()
            if member.kind == CursorKind.ENUM_CONSTANT_DECL
        }
        return {
            name: values[f"bits_{name}"] % 2**64 - 2**64 * values[f"sign_{name}"]
            for name in names
            if f"bits_{name}" in values and f"sign_{name}" in values and '"' not in self.macros[name][0]
        }


def fields_of(record: Type, start: int = 0) -> Iterator[tuple[Cursor, int]]:
    """The fields of a struct or union with their byte offsets, those of its anonymous members included."""
    for field in record.get_canonical().get_fields():
        offset = start + field.get_field_offsetof() // 8
        if field.spelling.isidentifier():
            yield field, offset
        else:
            yield from fields_of(field.type, offset)


def pointee(type_: Type) -> Type | None:
    """What a type that is written with a star points to. A handle hides its star in a typedef, and gives None."""
    return type_.get_pointee() if type_.kind == TypeKind.POINTER else None


def spell(type_: Type) -> str:
    """The type as the header writes it, without `struct` and the like."""
    return re.sub(r"\b(struct|union|enum) ", "", type_.spelling)
