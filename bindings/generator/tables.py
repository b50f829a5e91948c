"""Writes a module's tables as C++, in the form that marshaller/tables.hpp declares."""

import json
from collections.abc import Iterable, Iterator

from .model import Field, Function, Module, Param, Type
from .stubs import result_hint

# Counts and keys come first, then the arrays of keys and the structs, and last what depends on those.
_STAGES = {"value": 0, "constant": 0, "cell": 0, "array_in": 1, "record_out": 1}


def write_tables(module: Module) -> str:
    """The source of one library's tables."""
    return "\n".join(_Writer(module).lines()) + "\n"


def _flags(flags: Iterable[str]) -> str:
    return " | ".join("k" + flag.title().replace("_", "") for flag in sorted(flags)) or "0"


def _string(text: str) -> str:
    return json.dumps(text) if text else "nullptr"


def _members(members: dict[str, int]) -> Iterator[str]:
    return (f'{{"{name}", {value % 2**64}u, {str(value < 0).lower()}}}' for name, value in members.items())


class _Writer:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._types = {type_: index for index, type_ in enumerate(module.types)}
        self._functions = {function.c_name: index for index, function in enumerate(module.functions)}
        self._arrays: list[str] = []

    def lines(self) -> Iterator[str]:
        module = self._module
        types = [self._type(type_) for type_ in module.types]
        functions = [self._function(function) for function in module.functions]
        constants = self._array("Member", _members(module.constants))
        yield f"// Generated from NVIDIA's headers and annotations/{module.name}.toml."
        yield from (f"#include <{name}>" for name in module.includes)
        yield '#include "invoke.hpp"\n\nnamespace cupola::bindings {\nnamespace {'
        yield f"extern const Type types[{len(types)}];\nextern const Function functions[{len(functions)}];"
        yield from self._arrays
        yield from ("constinit const Type types[] = {", *types, "};")
        yield from ("constinit const Function functions[] = {", *functions, "};", "}")
        yield (
            f'constinit const Module {module.name}_module = {{"{module.name}", Library::{module.name}, '
            f"{str(module.raises).lower()}, {self._refer(module.status)}, types, functions, {constants}}};\n}}"
        )

    def _array(self, element: str, rows: Iterable[str]) -> str:
        body = ",\n  ".join(rows)
        name = f"rows{len(self._arrays)}"
        if body:
            self._arrays.append(f"constinit const {element} {name}[] = {{\n  {body}}};")
        return name if body else "{}"

    def _refer(self, type_: Type | None) -> str:
        return f"types + {self._types[type_]}" if type_ else "nullptr"

    def _type(self, type_: Type) -> str:
        fields = self._array("Field", (self._field(type_, field) for field in type_.fields))
        return (
            f"  {{Kind::{type_.kind}, {_flags(type_.flags)}, {type_.size}, {type_.alignment}, {_string(type_.name)}, "
            f"{_string(type_.base)}, {_string(type_.family)}, {self._refer(type_.element)}, {fields}, "
            f"{self._array('Member', _members(type_.members))}}},"
        )

    def _field(self, owner: Type, field: Field) -> str:
        distance = owner.fields.index(field.count) - owner.fields.index(field) if field.count else 0
        return f'{{"{field.name}", {self._refer(field.type)}, {field.offset}, {field.initial}, {distance}}}'

    def _function(self, function: Function) -> str:
        ordered = sorted(function.params, key=lambda param: _STAGES.get(param.role, 2))
        params = self._array("Param", (self._param(function, param) for param in ordered))
        substitute = f"[] {{ return reinterpret_cast<void*>(&{function.implementation}); }}"
        hints = ", ".join(f"{p.name}: {result_hint(self._module, p)}" for p in function.outputs)
        return (
            f'  {{"{function.name}", "{function.symbol}", {function.version}, {function.newest_version}, '
            f"Result::{function.result}, "
            f"{_flags(function.flags)}, {len(function.shape) - 1}, {len(function.inputs)}, {len(function.outputs)}, "
            f"invoke<{', '.join(function.shape)}>, {params}, {_string(function.prototype)}, {json.dumps(hints)}, "
            f"{substitute if function.implementation else 'nullptr'}}},"
        )

    def _param(self, function: Function, param: Param) -> str:
        position = function.inputs.index(param) if param.is_input else -1
        output = function.outputs.index(param) if param.is_output else -1
        sizer = f"functions + {self._functions[param.sizer]}" if param.sizer else "nullptr"
        return (
            f'{{"{param.name}", {self._refer(param.type)}, {sizer}, {param.constant}, Role::{param.role}, '
            f"{_flags(param.flags)}, {param.slot}, {position}, {output}, {param.length}, {param.key}, {param.extra}}}"
        )
