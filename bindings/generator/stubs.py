"""Writes a module's type stubs."""

import ast
from collections.abc import Iterator

from .model import Function, Module, Param, Type

_PREAMBLE = """\
# Generated from NVIDIA's headers and annotations/{name}.toml.
import array as _array
import builtins as _b
import typing as _t
from collections.abc import Sequence as _Sequence

from . import _base, _native, _records
"""
_SIMPLE = {"integer": "int", "address": "int", "kernel_params": "int", "boolean": "bool", "real": "float"}


def write_stubs(module: Module, source: str) -> str:
    """The stubs of a module whose hand-written part is `source`. What that imports or declares is carried over."""
    lines = [_PREAMBLE.format(name=module.name)]
    for node in ast.parse(source).body:
        exported = isinstance(node, ast.ImportFrom) and all(alias.asname == alias.name for alias in node.names)
        if exported or isinstance(node, ast.ClassDef):
            lines.append(ast.unparse(node))
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            # The docstring is all that a stub keeps of the body.
            node.body = node.body[:1]
            lines.append(ast.unparse(node))
    if any(type_.base.startswith("driver.") for type_ in module.types):
        lines.append("from . import driver")
    lines += [f"{name}: int" for name in module.constants]
    for type_ in module.types:
        lines += _class(module, type_)
    lines += [_function(module, function, module.raises) for function in module.functions]
    if module.name == "nvml":
        errors = [name.removeprefix("ERROR_") for name, value in module.status.members.items() if value]
        lines += [f"class {name.title().replace('_', '')}Error(NvmlError): ..." for name in errors]
        lines += ["NvmlMemoryError = MemoryError", "NvmlTimeoutError = TimeoutError"]
    if not module.raises:
        lines.append("class _Checked:")
        lines += [f"    @staticmethod\n    {_function(module, function, True)}" for function in module.functions]
        lines.append("checked: _Checked")
    return "\n".join(lines) + "\n"


def result_hint(module: Module, param: Param) -> str:
    """The Python type of an output."""
    hint = _given(param.type)
    if param.role in ("array_out", "lent", "variants_out") and not module.raises:
        return f"list[{hint}]"
    return "_array.array[int]" if param.role == "array_out" and param.type.kind != "record" else hint


def _given(type_: Type) -> str:
    if type_.kind in ("bytes", "text", "string"):
        return "str" if "unicode" in type_.flags else "bytes"
    if type_.kind in ("array", "list") and type_.element:
        if "numpy" in type_.flags:
            return type_.element.name or "_t.Any"
        return f"list[{_given(type_.element)}]"
    return "_t.Any" if type_.kind == "variant" else type_.name or _SIMPLE[type_.kind]


def _taken(type_: Type) -> str:
    if type_.kind in ("array", "list") and type_.element:
        return "_t.Any" if "numpy" in type_.flags else f"_Sequence[{_taken(type_.element)}]"
    if type_.kind == "handle":
        return "_t.Any" if "callback" in type_.flags else "_t.SupportsInt | None"
    if type_.kind in ("text", "string"):
        return "str | bytes"
    hints = {"integer": "_t.SupportsInt", "enumeration": "int", "bytes": "_Sequence[int]", "record": type_.root.name}
    return "_t.Any" if type_.kind in ("address", "kernel_params", "variant") else hints.get(type_.kind) or _given(type_)


def _parameter(param: Param) -> str:
    hint = _taken(param.type)
    if param.role in ("array_in", "options"):
        hint = (
            f"_Sequence[{hint}] | {param.type.root.name or 'int'}" if param.role == "array_in" else "_Sequence[_t.Any]"
        )
    if param.role in ("array_in", "options", "pointer"):
        hint += " | int | None" if "raw" in param.flags else " | None"
    return f"{param.name}: {hint}" + (" = 0" if "default" in param.flags else "")


def _function(module: Module, function: Function, raises: bool) -> str:
    results = [result_hint(module, param) for param in function.outputs]
    if not raises and function.result != "bare":
        result = f"tuple[{', '.join([module.status.name, *results])}]"
    else:
        result = f"tuple[{', '.join(results)}]" if len(results) > 1 else "".join(results) or "None"
    return f"def {function.name}({', '.join(map(_parameter, function.inputs))}) -> {result}: ..."


def _class(module: Module, type_: Type) -> Iterator[str]:
    if type_.kind == "enumeration":
        yield f"class {type_.name}(_base.Enum):"
        yield from (f"    {name}: _t.ClassVar[{type_.name}]" for name in type_.members)
    elif "." in type_.name:
        return
    elif type_.kind == "handle":
        yield f"class {type_.name}({type_.base or '_native.Handle'}): ..."
    elif type_.kind == "record":
        columns = "columns" in type_.flags
        base = "_records.RecordArray" if columns else "_records.Record" if module.raises else "_native.Struct"
        yield f"class {type_.name}({type_.base or base}):" + ("" if type_.fields else " ...")
        # A field may be called `bytes` or `str`, which would hide the type.
        for field in type_.fields:
            given, taken = ("_t.Any", "_t.Any") if columns else (_given(field.type), _taken(field.type))
            hints = f"{given}, {taken}".replace("bytes", "_b.bytes")
            is_hidden = module.raises and any(each.count is field for each in type_.fields)
            name = f"_field_{field.name}" if is_hidden else field.name
            yield f"    {name}: _native.Field[{hints.replace('str |', '_b.str |').replace('str,', '_b.str,')}]"
        if module.raises and not type_.name.startswith("_"):
            yield f"{type_.family}: _t.Any"
