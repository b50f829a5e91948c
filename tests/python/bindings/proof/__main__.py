"""Prints, as JSON, how many functions were compared and how each one that differs does."""

import ctypes
import functools
import importlib
import json
import re
import sys
import warnings

from clang.cindex import TypeKind

from .recorder import Recorder

# isort: split
from generator.headers import pointee

from .calls import Trial
from .values import describe

RAISING = ("nvjitlink", "nvvm", "nvfatbin", "cufile", "nvml", "cudla")


@functools.cache
def plain_names(recorder):
    prefixes = re.compile("^(nvml|cudla|cuFile|nvvm|nvJitLink|nvFatbin)|_")
    return {prefixes.sub("", name).lower(): name for name in recorder.functions}


def declaration(recorder, name):
    """The C function behind a Python one, or None."""
    macros, functions = recorder.headers.macros, recorder.functions
    c_name = name if name in functions or name in macros else plain_names(recorder).get(name.replace("_", ""), "")
    if c_name == "cuFileDriverClose" or c_name == name:
        c_name = next((token for token in macros.get(c_name, []) if token in functions), c_name)
    return functions.get(c_name)


def choices(cursor):
    """Each attribute, for a function whose value depends on one."""
    types = {argument.spelling: argument.type for argument in cursor.get_arguments()}
    enums = [t.get_canonical() for t in types.values() if t.get_canonical().kind == TypeKind.ENUM]
    untyped = any(pointee(t) and pointee(t).kind == TypeKind.VOID for t in types.values())
    if cursor.spelling == "cuPointerSetAttribute":
        return ["CU_POINTER_ATTRIBUTE_SYNC_MEMOPS"]  # The only one that can be set.
    if untyped and enums and re.search("Attribute|Export|HandleFor", cursor.spelling):
        members = [member.spelling for member in enums[0].get_declaration().get_children()]
        # cuda-bindings reads the device's ordinal through a stray pointer.
        return [member for member in members if not member.endswith(("_MAX", "_DEVICE_ORDINAL"))]
    return [None]


def outcome(result, like):
    if isinstance(result, Exception):
        return type(result).__name__, getattr(result, "status", str(result))
    return describe(result, like)


def compare(recorder, cursor, name, theirs, ours, raises):
    """The first difference, or None."""
    if name_of(ours) == "cufile":
        pass_guard(getattr(ours, f"_{name}", None) or getattr(ours, name), cursor.spelling)
    compared = 0
    for choice in choices(cursor):
        trial = Trial(cursor, getattr(theirs, name), raises, choice)
        for status in (0, 5001 if name_of(ours) == "cufile" else 3 if raises else 1):
            wanted, like = trial.run(recorder, getattr(theirs, name), trial.arguments(theirs), status)
            if choice and isinstance(like, TypeError) and "Unsupported" in str(like):
                continue
            if isinstance(like, Exception) and not hasattr(like, "status"):
                return f"cuda-bindings raised {like!r}"
            compared += 1
            for by_keyword in (False, True):
                received, result = trial.run(recorder, getattr(ours, name), trial.arguments(ours), status, by_keyword)
                if received != wanted:
                    return f"{choice or ''} the library received {received}, not {wanted}"
                if outcome(result, like) != outcome(like, like):
                    return f"{choice or ''} returned {outcome(result, like)}, not {outcome(like, like)}"
            if not raises and (fault := check_checked(recorder, trial, ours, name, result)):
                return fault
    return None if compared else "nothing was compared"


def pass_guard(function, symbol):
    """cuFile's guards make calls of their own. The tests of cupola.io cover them, on the real library."""
    from cupola.bindings import _native

    _native.substitute(function, ctypes.cast(ctypes.CDLL("libcufile.so.0")[symbol], ctypes.c_void_p).value)


def name_of(module):
    return module.__name__.rpartition(".")[2]


def check_checked(recorder, trial, ours, name, unchecked):
    """The raising form gives the same outputs without the status."""
    _, result = trial.run(recorder, getattr(ours.checked, name), trial.arguments(ours), trial.status)
    status, *outputs = unchecked
    if status:
        return None if getattr(result, "status", None) is status else f"checked gave {result!r} for {status!r}"
    expected = tuple(outputs) if len(outputs) > 1 else (outputs or [None])[0]
    return None if outcome(result, expected) == outcome(expected, expected) else f"checked gave {result!r}"


def main(library, folder):
    warnings.filterwarnings("ignore", ".*To fix it", RuntimeWarning)  # The fake is part of no toolkit.
    recorder = Recorder(library, folder)
    theirs, ours = (importlib.import_module(f"{root}.bindings.{library}") for root in ("cuda", "cupola"))
    names = [n for n, value in vars(theirs).items() if type(value).__name__.startswith("cython_f") and n[0] != "_"]
    differences = {}
    if library == "driver":
        differences |= compare_lookups(recorder, theirs, ours, names)
    for name in names:
        cursor = declaration(recorder, name)
        fault = (
            compare(recorder, cursor, name, theirs, ours, library in RAISING)
            if cursor is not None
            else "is not in the library"
        )
        if fault:
            differences[name] = fault[:3000]
    print(json.dumps({"functions": len(names), "differences": differences}))


def compare_lookups(recorder, theirs, ours, names):
    """Both must ask the driver for the same versions of each symbol."""
    from cupola.bindings import _native

    theirs.cuDriverGetVersion()
    wanted, recorder.lookups = recorder.lookups, {}
    for name in set(names) - {"sizeof"}:
        _native.address(getattr(ours, name))
    return {
        f"lookup of {symbol}": f"asked for {asked}, not {wanted.get(symbol)}"
        for symbol, asked in recorder.lookups.items()
        if asked != wanted.get(symbol)
    }


main(*sys.argv[1:])
