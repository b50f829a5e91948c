"""Gives each parameter of a function its role: by annotation, else by a convention, else not at all."""

import re

from clang import cindex
from clang.cindex import TypeKind

from .annotations import Annotations, Spec
from .headers import Headers, pointee
from .model import GeneratorError, Param, Type
from .names import Names
from .types import CHARS, INTEGERS, Types, field_named

_COUNT = re.compile(r"(p?[nN]um|nb)[A-Z_]\w*|\w*[cC]ount|len|length|nr|\w*Rank")
_FILLS_STRUCT = re.compile(r"Get|Export|Encode")
_FLAGS = {"optional", "raw", "default", "kept", "held", "releases", "used"}


class Classifier:
    """Classifies the parameters of one function."""

    def __init__(
        self, name: str, cursor: cindex.Cursor, headers: Headers, notes: Annotations, names: Names, types: Types
    ) -> None:
        self._name, self._headers, self._notes, self._names, self._types = name, headers, notes, names, types
        self._arguments: dict[str, cindex.Type] = {a.spelling: a.type for a in cursor.get_arguments()}
        self._slots = {name: slot for slot, name in enumerate(self._arguments)}
        self._specs = {a: spec for a in self._arguments if (spec := notes.spec("parameters", name, a))}
        self._next_slot = len(self._slots) + 1
        # The count of a queried array is asked of the library, not of the caller.
        for spec in list(self._specs.values()):
            if spec.role == "query" and spec.lengths:
                self._specs.setdefault(spec.lengths[0], Spec("fixed", lengths=["0"]))

    def params(self) -> list[Param]:
        """Every parameter, each followed by those of its fields that Python sees."""
        params = []
        for name, c_type in self._arguments.items():
            spec = self._specs.get(name)
            if spec is None or spec.role == "plain":
                spec = self._convention(name, c_type)
            param = self._param(name, c_type, spec)
            param.flags |= _FLAGS & spec.options.keys()
            param.is_output &= not {"hidden", "get"} & spec.options.keys()
            params += [param, *self._fields(param, spec)]
        return params

    def _convention(self, name: str, c_type: cindex.Type) -> Spec:
        target = pointee(c_type)
        if text := self._notes.lookup("declarations", f"{c_type.spelling} {name}"):
            return Spec.parse(text)
        if target is None or self._types.of(c_type).kind == "string":
            return Spec("in")
        kind, constant = target.get_canonical().kind, target.is_const_qualified()
        problem = ""
        if kind == TypeKind.VOID or kind in CHARS:
            problem = "it could be an address, a buffer or a value"
        elif count := self._unexplained_count(name):
            problem = f"it could be an array of {count}"
        elif kind == TypeKind.RECORD and not constant and not _FILLS_STRUCT.search(self._name):
            problem = "it could be read or written"
        elif kind != TypeKind.RECORD and constant:
            problem = "it could be an array"
        if problem:
            raise GeneratorError(f"cannot classify {c_type.spelling} {name}, since {problem}: annotate it")
        return Spec("in" if constant else "out")

    def _unexplained_count(self, pointer: str) -> str:
        lengths = {re.sub(r"-\d+$", "", length) for spec in self._specs.values() for length in spec.lengths}
        for name, c_type in self._arguments.items():
            is_integer = (pointee(c_type) or c_type).get_canonical().kind in INTEGERS
            if is_integer and _COUNT.fullmatch(name) and name not in {pointer, *self._specs, *lengths}:
                return name
        return ""

    def _param(self, name: str, c_type: cindex.Type, spec: Spec) -> Param:
        types, target, role = self._types, pointee(c_type), spec.role
        param = Param(spec.options.get("as") or self._names.parameter(name), "", self._slots[name], types.of(c_type))
        param.is_input = role in ("in", "inout", "copy", "address", "buffer", "kernel_params", "options")
        param.is_output = role in ("out", "inout", "text", "lent", "query")
        self._measure(param, spec)

        def element() -> Type:
            if target is None:
                raise GeneratorError(f"{name} is not a pointer, so it cannot be {role!r}")
            return types.named(spec.type) if spec.type else types.of(target)

        if "by" in spec.options:
            self._depend(param, spec)
        elif role == "fixed":
            param.role = "cell" if target else "constant"
        elif role in ("address", "buffer"):
            param.role, param.type = "buffer", types.named("void*")
            if (
                target
                and (not spec.lengths or "per_part" in param.flags)
                and target.get_canonical().kind == TypeKind.RECORD
            ):
                param.constant = target.get_size()
            if target and not target.is_const_qualified():
                param.flags |= {"written"}
            if role == "buffer" and self._notes.raises:
                param.flags |= {"strict"}
        elif role == "kernel_params":
            param.role, param.type = "value", types.plain(role, 8)
        elif role == "in" and not spec.lengths and (target is None or param.type.kind == "string"):
            param.role, param.type = "value", types.named(spec.type) if spec.type else param.type
        elif role == "text" or (role == "query" and target and target.kind in CHARS):
            param.role, param.type = "text_out", types.text("text", 1)
        elif role == "lent" and target:
            param.role, param.type = "lent", types.of(target.get_pointee())
        elif role == "query" and spec.type == "bytes" and target:
            param.role, param.type = "record_out", types.of(target)
        elif role in ("in", "inout") and spec.lengths:
            param.role, param.type, param.is_output = "array_in", element(), False
            param.flags |= {"written"} if role == "inout" else set()
        elif role in ("out", "query") and spec.lengths:
            param.role, param.type = "array_out", element()
        elif role == "in" or (role == "inout" and element().kind == "handle"):
            param.role, param.type = "pointer", element()
        elif role in ("out", "query", "inout", "copy"):
            param.type = element()
            param.role = "record_out" if param.type.kind == "record" else "cell"
        else:
            raise GeneratorError(f"{name} has the unknown role {role!r}")
        param.flags |= {"queried"} if role == "query" else set()
        return param

    def _depend(self, param: Param, spec: Spec) -> None:
        """A value, or an array of them, whose type follows from an attribute or option."""
        key = self._arguments[spec.options["by"]]
        many = pointee(key)
        param.key, param.type = self._slots[spec.options["by"]], self._types.variant(self._types.of(many or key))
        param.extra = self._slots[spec.options["sizes"]] if "sizes" in spec.options else -1
        if spec.role == "options":
            param.role = "options"
        else:
            param.role = "variants_out" if many else "variant"

    def _measure(self, param: Param, spec: Spec) -> None:
        if len(spec.lengths) == 3:
            param.length, param.key, param.extra = (self._slots[name] for name in spec.lengths)
        elif spec.lengths and "/" in spec.lengths[0]:
            param.length, param.key = (self._slots[name] for name in spec.lengths[0].split("/"))
            param.flags |= {"per_part"}
        elif spec.lengths:
            name, _, less = spec.lengths[0].partition("-")
            if name in self._slots:
                param.length, param.constant = self._slots[name], -int(less or 0)
            elif name in self._headers.functions:
                param.sizer = name
            elif name.isdigit() or name in self._headers.constants:
                param.constant = int(self._headers.constants.get(name, name))
            else:
                raise GeneratorError(f"the length {name} is no parameter, function or constant")

    def _fields(self, parent: Param, spec: Spec) -> list[Param]:
        params = []
        for option in ("set", "get"):
            for entry in filter(None, spec.options.get(option, "").split(",")):
                c_name, _, name = entry.partition(":")
                field = field_named(parent.type, c_name)
                param = Param(
                    name or field.name, "field", self._next_slot, field.type, option == "set", option == "get"
                )
                param.key, param.constant = parent.slot, field.offset
                params.append(param)
                self._next_slot += 1
        return params
