"""Fills and reads C memory by the types of the headers."""

import ctypes
import re

from clang.cindex import TypeKind
from generator.headers import fields_of

#: What the fake library answers wherever it is asked how many there are.
COUNT = 2
CHARS = (TypeKind.CHAR_S, TypeKind.CHAR_U)
_COUNTS = re.compile(r"([cC]ount|Size|SizeRet|^size|^length|^totalBw\w+|^p?[nN]um[A-Z]\w*|^nb\w+)$")
_FIELDS = {}


def _fields(record):
    """(name, type, offset) for each field. libclang is slow to tell."""
    if record.spelling not in _FIELDS:
        _FIELDS[record.spelling] = [(f.spelling, f.type.get_canonical(), offset) for f, offset in fields_of(record)]
    return _FIELDS[record.spelling]


def word_at(address):
    return ctypes.c_uint64.from_address(address).value


def fill(c_type, address, seed, name=""):
    """Writes a valid value that depends on `seed`. Pointers to data are followed, not written."""
    c_type = c_type.get_canonical()
    kind, size = c_type.kind, c_type.get_size()
    if kind == TypeKind.RECORD:
        # In a union, members that hold pointers to data overlap the others, so it is left zeroed.
        fields = _fields(c_type)
        if len({offset for _, _, offset in fields}) == len(fields) or not _points_to_data(c_type):
            for index, (field, field_type, offset) in enumerate(fields):
                if field != "version":
                    fill(field_type, address + offset, seed + 3 * index + 1, field)
    elif kind == TypeKind.CONSTANTARRAY and c_type.element_type.kind in CHARS:
        ctypes.memmove(address, b"t%02d" % (seed % 100) + bytes(size), size)
    elif kind == TypeKind.CONSTANTARRAY:
        for index in range(min(c_type.element_count, 4)):
            fill(c_type.element_type, address + index * c_type.element_type.get_size(), seed + index)
    elif kind == TypeKind.POINTER and _points_to_data(c_type):
        for index in range(COUNT if word_at(address) else 0):
            fill(c_type.get_pointee(), word_at(address) + index * c_type.get_pointee().get_size(), seed + index)
    elif kind in (TypeKind.FLOAT, TypeKind.DOUBLE):
        (ctypes.c_float if size == 4 else ctypes.c_double).from_address(address).value = seed + 0.5
    else:
        # The top byte is set, so that a value read at too small a width differs.
        value = 0x21 << 8 * (size - 1) | seed % 64
        if kind == TypeKind.ENUM:
            members = [member.enum_value for member in c_type.get_declaration().get_children()]
            value = members[seed % len(members)] % 2**32
        elif kind == TypeKind.BOOL or _COUNTS.search(name):
            value = 1 if kind == TypeKind.BOOL else COUNT
        ctypes.memmove(address, value.to_bytes(size, "little"), size)


def _points_to_data(c_type):
    c_type = c_type.get_canonical()
    if c_type.kind == TypeKind.RECORD:
        return any(_points_to_data(field_type) for _, field_type, _ in _fields(c_type))
    if c_type.kind != TypeKind.POINTER:
        return False
    target = c_type.get_pointee()
    return target.kind not in (TypeKind.FUNCTIONPROTO, TypeKind.POINTER) and target.get_size() > 0


def read(c_type, address):
    """The value at `address`: the text of a C string, the fields of a struct, or else its bytes."""
    c_type = c_type.get_canonical()
    if c_type.kind == TypeKind.POINTER and c_type.get_pointee().kind in CHARS and word_at(address):
        return ctypes.string_at(word_at(address))
    if c_type.kind == TypeKind.RECORD:
        return {field: read(field_type, address + offset) for field, field_type, offset in _fields(c_type)}
    return ctypes.string_at(address, c_type.get_size())
