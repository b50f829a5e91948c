"""Turns C types into table entries."""

import itertools
import re
from dataclasses import replace

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from .annotations import Annotations, Spec
from .headers import Headers, fields_of, pointee
from .model import Field, GeneratorError, Type
from .names import Names, upper_case

CHARS = (TypeKind.CHAR_S, TypeKind.CHAR_U)
_SIGNED = (*CHARS, TypeKind.SCHAR, TypeKind.SHORT, TypeKind.INT, TypeKind.LONG, TypeKind.LONGLONG)
INTEGERS = (*_SIGNED, TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG)
_BUILT_IN: dict[str, tuple[str, int, *tuple[str, ...]]] = {
    "int": ("integer", 4, "signed"),
    "unsigned": ("integer", 4),
    "int|unsigned": ("integer", 4, "either_sign"),
    "size_t": ("integer", 8),
    "bool": ("boolean", 1),
    "void*": ("address", 8, "hex"),
    "char*": ("string", 8),
}
# The runtime gives some values in the driver's classes, which its headers do not declare.
_DRIVER_TYPES = {"driver.cuuint64_t": ("handle", 8), "driver.CUmemFabricHandle": ("record", 64)}


class Types:
    """The types of one library, made on demand. In `all`, a class comes after its base."""

    def __init__(self, headers: Headers, notes: Annotations, names: Names) -> None:
        self.all: list[Type] = []
        self._headers, self._notes, self._names = headers, notes, names
        self._made: dict[object, Type] = {}
        self._variants = notes.section("values")
        # A struct or enum is named by the first typedef of it, where it has no use for its tag.
        self._typedef_of: dict[int, str] = {}
        for name, typedef in headers.typedefs.items():
            self._typedef_of.setdefault(typedef.type.get_canonical().get_declaration().hash, name)

    def add_declared(self) -> None:
        """Makes a class for each type that the headers declare, and for each enum that the annotations do."""
        for cursor in self._headers.types:
            if not self._notes.lists("skip_types", self._typedef_of.get(cursor.hash, cursor.spelling)):
                self.of(cursor.type)
        for name, base in self._notes.section("type_aliases").items():
            self._add(name, self._alias(name, self.named(base)))
        enums = (cursor for cursor in self._headers.types if cursor.kind == CursorKind.ENUM_DECL)
        values = self._headers.constants | {
            member.spelling: member.enum_value for e in enums for member in e.get_children()
        }
        for name, pattern in self._notes.section("macro_enums").items():
            members = {
                self._notes.lookup("enumerator_names", macro) or upper_case(match[1]): value
                for macro, value in values.items()
                if (match := re.fullmatch(pattern, macro))
            }
            if not members:
                raise GeneratorError(f"no macro matches the enum {name}")
            self._add(name, Type("enumeration", 8, name, members=members))

    def of(self, c_type: cindex.Type) -> Type:
        """The entry for a parameter's or field's type."""
        kind = c_type.kind
        if kind == TypeKind.ELABORATED:
            return self.of(c_type.get_named_type())
        if kind == TypeKind.TYPEDEF:
            return self._typedef(c_type.get_declaration())
        if kind == TypeKind.RECORD:
            return self._record(c_type.get_declaration())
        if kind == TypeKind.ENUM:
            enum = self.enumeration(c_type.get_declaration())
            return self.plain("integer", 4, "signed", "either_sign") if self._notes.raises else enum
        if kind == TypeKind.CONSTANTARRAY:
            return self._array(c_type, self.of(c_type.element_type))
        if kind == TypeKind.POINTER:
            target = c_type.get_pointee()
            if target.kind in CHARS and target.is_const_qualified():
                return self.text("string", 8)
            if target.get_canonical().kind == TypeKind.RECORD and target.get_size() < 0:
                return self._opaque(c_type)
            return self.plain("address", 8, *([] if pointee(target) else ["hex"]))
        if kind in INTEGERS:
            return self.plain("integer", c_type.get_size(), *(["signed"] if kind in _SIGNED else []))
        if kind in (TypeKind.FLOAT, TypeKind.DOUBLE, TypeKind.BOOL):
            return self.plain("boolean" if kind == TypeKind.BOOL else "real", c_type.get_size())
        raise GeneratorError(f"the type {c_type.spelling} is not supported")

    def named(self, name: str) -> Type:
        """The entry for a type that an annotation names."""
        if name in _BUILT_IN:
            return self.plain(*_BUILT_IN[name])
        if name.endswith("[]"):
            return self.plain("list", 8, element=self.named(name[:-2]))
        if match := re.fullmatch(r"char\[(\d+)\]", name):
            return self.text("text", int(match[1]))
        if name in self._made:
            return self._made[name]
        if name in _DRIVER_TYPES:
            return self._add(name, Type(*_DRIVER_TYPES[name], name))
        for cursor in reversed(self._headers.types):
            if cursor.spelling == name:
                return self.of(cursor.type)
        raise GeneratorError(f"there is no type {name}")

    def plain(self, kind: str, size: int, *flags: str, element: Type | None = None) -> Type:
        """An entry that has no Python class."""
        key = (kind, size, flags, element)
        return self._made.get(key) or self._add(key, Type(kind, size, flags=frozenset(flags), element=element))

    def text(self, kind: str, size: int) -> Type:
        """Characters, which the libraries that raise give as str and the others as bytes."""
        return self.plain(kind, size, *(["unicode"] if self._notes.raises else []))

    def variant(self, key: Type) -> Type:
        """The type of a value that depends on the enum `key`. Every enumerator must have a case."""
        if (key.name, "values") in self._made:
            return self._made[key.name, "values"]
        cases, sizes = {}, {}
        for member, value in key.members.items():
            text = next(
                (t for pattern, t in self._variants.get(key.name, {}).items() if re.search(pattern, member)), ""
            )
            if not text:
                raise GeneratorError(f"values.{key.name} does not say what type of value {member} has")
            if text != "none":
                name, _, sizes[member] = text.partition(" of ")
                cases[member] = Field(member, value, self.named(name))
        for member, case in cases.items():
            case.count = cases[member + sizes[member]] if sizes[member] else None
        return self._add((key.name, "values"), Type("variant", 8, key.name, fields=list(cases.values())))

    def enumeration(self, declaration: cindex.Cursor) -> Type:
        """The class of an enum."""
        if declaration.hash in self._made:
            return self._made[declaration.hash]
        name = self._names.type(self._typedef_of.get(declaration.hash, declaration.spelling))
        members = {
            each: self._headers.constants.get(member.spelling, member.enum_value)
            if self._notes.raises
            else member.enum_value
            for member in declaration.get_children()
            if member.kind == CursorKind.ENUM_CONSTANT_DECL
            for each in self._names.enumerators(name, member.spelling)
        }
        if self._notes.lists("short_enumerators", name):
            members = _with_short_names(members)
        flags = {"either_sign", *(["signed"] if declaration.enum_type.kind in _SIGNED else [])}
        enum = Type("enumeration", declaration.type.get_size(), name, frozenset(flags), members=members)
        return self._add(declaration.hash, enum)

    def _add(self, key: object, type_: Type) -> Type:
        self._made[key] = type_
        self.all.append(type_)
        return type_

    def _typedef(self, declaration: cindex.Cursor) -> Type:
        name, underlying = declaration.spelling, declaration.underlying_typedef_type
        canonical = underlying.get_canonical()
        if name in self._made:
            return self._made[name]
        if canonical.kind == TypeKind.POINTER and self._notes.raises:
            return self.plain("integer", 8, "signed", "either_sign", "opaque")
        if self._notes.raises or not self._headers.owns(declaration):
            return self.of(canonical)
        if canonical.kind in (TypeKind.RECORD, TypeKind.ENUM):
            base = self.of(underlying)
            return base if base.name == name else self._made.get(name) or self._add(name, self._alias(name, base))
        handle = Type("handle", 8, name, frozenset({"opaque", "hex"}), base=self._notes.lookup("bases", name))
        if canonical.kind in INTEGERS:
            handle.size, handle.flags = canonical.get_size(), self.of(canonical).flags
        elif TypeKind.FUNCTIONPROTO in (canonical.kind, canonical.get_pointee().kind):
            handle.flags = frozenset({"callback", "hex"} if canonical.kind == TypeKind.POINTER else {"callback"})
        else:
            family = handle.base.removeprefix("driver.") or self._notes.lookup("families", name) or name
            handle.family = re.sub("^(CU|cuda)|(_const)?_t$", "", family).lower()
        return self._add(name, handle)

    def _opaque(self, pointer: cindex.Type) -> Type:
        """The handle for a pointer to an undefined struct, which some headers write without its typedef."""
        for typedef in self._headers.typedefs.values():
            if typedef.type.get_canonical() == pointer.get_canonical():
                return self._typedef(typedef)
        return self.named("void*")

    def _alias(self, name: str, base: Type) -> Type:
        if base.kind == "enumeration":
            return replace(base, name=name)
        return replace(base, name=name, base=base.name, element=base.root, fields=[])

    def _record(self, declaration: cindex.Cursor, name: str = "") -> Type:
        if declaration.hash in self._made:
            return self._made[declaration.hash]
        c_name = name or declaration.spelling
        if self._notes.raises:
            c_name = self._typedef_of.get(declaration.hash, c_name)
        record = Type("record", declaration.type.get_size(), name or self._names.type(c_name))
        record.alignment = max(declaration.type.get_align(), 8)
        record.flags = frozenset(["columns"] if self._notes.lists("record_arrays", c_name) else [])
        record.family = self._names.dtype(record.name) if self._notes.raises and not name else ""
        self._add(declaration.hash, record)

        counts = {}
        for cursor, offset in fields_of(declaration.type):
            spec = self._notes.spec("fields", c_name, cursor.spelling)
            if not cursor.spelling.startswith("_") and not (spec and spec.role == "skip"):
                field_type = self._field_type(record, cursor, spec)
                field = Field(self._names.field(c_name, cursor.spelling), offset, field_type, cursor.spelling)
                record.fields.append(field)
                if spec and spec.role == "initial":
                    field.initial = int(spec.lengths[0])
                elif spec and spec.lengths:
                    counts[field] = spec.lengths[0]
                elif cursor.spelling == "version":
                    # NVML has a macro, named like the struct, for the version that it must be given.
                    field.initial = self._headers.constants.get(c_name.removesuffix("_t"), 0)
        for field, count in counts.items():
            field.count = field_named(record, count)
        return record

    def _field_type(self, record: Type, cursor: cindex.Cursor, spec: Spec | None) -> Type:
        c_type, role = cursor.type, spec.role if spec else ""
        where = f"{record.name}.{cursor.spelling}"
        if cursor.is_bitfield():
            raise GeneratorError(f"{where} is a bit field, which is not supported")
        inner = (c_type.element_type if c_type.kind == TypeKind.CONSTANTARRAY else c_type).get_canonical()
        if inner.kind == TypeKind.RECORD and not inner.get_declaration().spelling.isidentifier():
            self._record(inner.get_declaration(), f"_{record.name.lstrip('_')}_{cursor.spelling}")
        if role == "kernel_params":
            return self.plain(role, 8)
        if role == "text":
            return self.text(role, c_type.get_size())
        if role == "hex":
            return self.plain("bytes", c_type.get_size(), "hex")
        target = pointee(c_type)
        if spec and role == "list" and target:
            flags = ["numpy"] if self._notes.raises else ["filled"] if "filled" in spec.options else []
            return self.plain("list", 8, *flags, element=self.of(target))
        if role not in ("", "address", "initial", "used"):
            raise GeneratorError(f"{where} cannot be a {role!r}")
        if target and target.kind != TypeKind.VOID and role != "address":
            raise GeneratorError(f"cannot classify the field {where}, of type {c_type.spelling}: annotate it")
        return self.of(c_type)

    def _array(self, c_type: cindex.Type, element: Type) -> Type:
        size = c_type.get_size()
        if self._notes.raises:
            is_text = c_type.element_type.kind in CHARS
            return self.text("text", size) if is_text else self.plain("array", size, "numpy", element=element)
        return self.plain("bytes", size) if element.size == 1 else self.plain("array", size, element=element)


def _with_short_names(members: dict[str, int]) -> dict[str, int]:
    """Each member without the words that all start with, and then as it is."""
    words = zip(*(name.split("_")[:-1] for name in members), strict=False)
    start = sum(len(same[0]) + 1 for same in itertools.takewhile(lambda each: len(set(each)) == 1, words))
    return {each: value for name, value in members.items() for each in (name[start:], name)}


def field_named(record: Type, c_name: str) -> Field:
    """The field that C calls `c_name`."""
    for field in record.root.fields:
        if field.c_name == c_name:
            return field
    raise GeneratorError(f"{record.name} has no field {c_name}")
