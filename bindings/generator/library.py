"""Builds the model of one library from its headers and annotations."""

import re
from pathlib import Path

from clang import cindex
from clang.cindex import TypeKind

from .annotations import Annotations
from .headers import Headers, fields_of, spell
from .model import Function, GeneratorError, Module, Param, Type
from .names import Names
from .parameters import Classifier
from .types import Types

_VERSION_SUFFIX = re.compile(r"_v\d+$")


def read_headers(notes: Annotations, cuda: Path, system: list[str]) -> Headers:
    """Parses the headers that the annotations name."""
    headers = Headers(notes.library["headers"], notes.library.get("defines", []), cuda, system)
    headers.constants |= notes.section("pinned")
    return headers


def build_module(notes: Annotations, headers: Headers) -> Module:
    """The model of a library. It reports every function that cannot be bound, not just the first."""
    names = Names(notes)
    types = Types(headers, notes, names)
    types.add_declared()
    status = types.enumeration(headers.typedefs[notes.library["status"]].type.get_canonical().get_declaration())
    functions, problems = [], []
    for c_name, cursor in _public_functions(notes, headers).items():
        try:
            functions.append(_function(c_name, cursor, headers, notes, names, types))
        except GeneratorError as error:
            problems.append(f"{c_name}: {error}")
    constants = {
        name: value for macro, value in headers.constants.items() if (name := notes.lookup("constants", macro))
    }
    if problems := problems or notes.stale():
        raise GeneratorError("\n".join(problems))
    includes = notes.library.get("includes", [])
    return Module(notes.name, notes.raises, status, includes, types.all, functions, constants)


def _public_functions(notes: Annotations, headers: Headers) -> dict[str, cindex.Cursor]:
    functions = dict(headers.functions)
    if not notes.raises:
        # Programs write cuMemAlloc, which a macro turns into cuMemAlloc_v2.
        for macro, body in headers.macros.items():
            for target in filter(headers.functions.__contains__, body):
                if _VERSION_SUFFIX.sub("", target) == macro != target:
                    del functions[target]
                functions[macro] = headers.functions[target]
    functions |= {name: functions[target] for name, target in notes.section("function_aliases").items()}
    return {name: cursor for name, cursor in functions.items() if not notes.lists("skip_functions", name)}


def _function(
    c_name: str, cursor: cindex.Cursor, headers: Headers, notes: Annotations, names: Names, types: Types
) -> Function:
    arguments = list(cursor.get_arguments())
    params = Classifier(c_name, cursor, headers, notes, names, types).params()
    returned, shape = cursor.result_type, "Word"
    result = notes.lookup("results", c_name) or notes.lookup("results", spell(returned))
    if not result:
        is_status = spell(returned) == notes.library["status"]
        result = "status" if is_status else "none" if returned.kind == TypeKind.VOID else "value"
    if result in ("value", "bare", "transferred"):
        shape = _shape(returned)
        type_: Type = types.of(returned)
        role = "record_out" if type_.kind == "record" else "returned"
        spec = notes.spec("parameters", c_name, "result")
        options = frozenset(spec.options if spec else ())
        params.append(Param("result", role, len(arguments), type_, is_output=True, flags=options))

    noted_version = int(notes.lookup("versions", c_name) or 0)
    symbol, versions = cursor.spelling, [noted_version]
    if notes.name == "driver":
        symbol, declared_versions = _driver_entry(cursor, headers)
        versions = versions if noted_version else declared_versions
    flags = {"quick"} if notes.lists("quick", c_name) else set()
    flags |= {"queries"} if any("queried" in p.flags for p in params) else set()
    flags |= {"keeps"} if any("kept" in p.flags for p in params) else set()
    flags |= {"simple"} if result == "status" and all(map(_is_simple, params)) else set()
    declared = ", ".join(f"{spell(a.type)} {a.spelling}".replace(" * ", "* ").replace(" ** ", "** ") for a in arguments)
    return Function(
        name=names.function(c_name),
        c_name=c_name,
        symbol=symbol,
        version=min(versions),
        newest_version=max(versions),
        prototype=f"{spell(returned)} {cursor.spelling}({declared})",
        result=result,
        shape=[shape, *(_shape(a.type) for a in arguments)],
        params=params,
        flags=frozenset(flags),
        implementation=notes.lookup("implementations", c_name),
    )


def _is_simple(param: Param) -> bool:
    kinds = ("integer", "enumeration", "handle", "kernel_params")
    if "releases" in param.flags:
        return False
    return param.role == "buffer" or (param.role in ("value", "cell") and param.type.kind in kinds)


def _driver_entry(cursor: cindex.Cursor, headers: Headers) -> tuple[str, list[int]]:
    """What to ask cuGetProcAddress for: the name, and the versions whose typedefs have this very signature."""
    name = _VERSION_SUFFIX.sub("", cursor.spelling)
    signature = _signature(cursor.type)
    versions = [
        int(version)
        for typedef in headers.typedefs
        if typedef.startswith(f"PFN_{name}_v")
        and (version := typedef.rpartition("_v")[2]).isdigit()
        and _signature(headers.typedefs[typedef].type.get_canonical().get_pointee()) == signature
    ]
    if not versions:
        raise GeneratorError(f"no PFN_{name}_v* typedef has its signature")
    return name, versions


def _signature(function: cindex.Type) -> list[str]:
    canonical = function.get_canonical()
    arguments = canonical.argument_types() if canonical.kind == TypeKind.FUNCTIONPROTO else []
    return [argument.spelling.replace("const ", "") for argument in arguments]


def _shape(c_type: cindex.Type) -> str:
    """The stand-in from marshaller/invoke.hpp that the calling convention treats like this type."""
    canonical = c_type.get_canonical()
    if canonical.kind == TypeKind.FLOAT:
        return "float"
    if _has_real(canonical) or canonical.get_align() > 8:
        raise GeneratorError(f"passing {c_type.spelling} by value is not supported")
    return f"Blob<{canonical.get_size()}>" if canonical.kind == TypeKind.RECORD else "Word"


def _has_real(c_type: cindex.Type) -> bool:
    canonical = c_type.get_canonical()
    if canonical.kind == TypeKind.CONSTANTARRAY:
        return _has_real(canonical.element_type)
    if canonical.kind == TypeKind.RECORD:
        return any(_has_real(field.type) for field, _ in fields_of(canonical))
    return canonical.kind in (TypeKind.FLOAT, TypeKind.DOUBLE)
