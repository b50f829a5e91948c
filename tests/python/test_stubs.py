"""The stubs of the native modules name real types, so that type checkers can help users."""

import ast
import re
from pathlib import Path

import pytest

import cupola
from harness import ON_GPU, run_python

PACKAGE = Path(cupola.__file__).parent

# Where any object is right. Each pattern matches `Class.function:parameter`, with `return` for the result.
ANY_OBJECT = {
    r".*\.__eq__:other": "anything can be compared",
    r".*\.__exit__:.*": "the exception is ignored",
    r".*\.__init__:\*(args|\*kwargs)": "a class that cannot be constructed raises, whatever it is given",
    r"ModuleKernel\.__call__:.*": "it raises, whatever it is given",
    r"StridedMemoryView\.copy_(from|to):allocator": "it is ignored",
    r".*\.__reduce__:return": "only pickle reads it",
    r"(.*\.)?launch:\*(kernel_)?args|.*KernelNode\.update:args": "a kernel's parameters decide what it takes",
    r"(ModuleKernel\.instance|_trace_effects|_record_launch):\*args": "the same",
    r"_maker_of:.*|_Number\..*|_Record(er|ingCache)\..*": "a graphed function decides what it takes and gives",
    r".*:(\w+_)?owner|.*\.(owner|exporting_obj):return": "an owner is only kept alive",
    r"Module\.__[gs]et(attr|item)__:(return|values)|kernel:return": "the source decides what a name stands for",
    r"module:\*more": "nanobind cannot type *args",
    r"module:\*\*options": "they are the values of an options dict",
    r"kernel:\*\*options|.*(tensor_map|from_tiled|from_im2col\w*):\*\*fields": "they are the values of an options dict",
}
# The same, for a part of any annotation.
ANY_PART = {
    r"dict\[str, Any\]": "the values of an options dict differ in type",
    r"(?<=[].]), object\]": "a callback's result is ignored",
    r"(dtype|NDArray)\[Any\]": "the element type is known only at run time",
}


def functions(node, prefix=""):
    for child in node.body:
        if isinstance(child, ast.ClassDef):
            yield from functions(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.FunctionDef):
            yield prefix + child.name, child


def annotations(function):
    """Each parameter's name and annotation, then the result's. What has none takes any object."""
    given = function.args
    plain = [("", each) for each in given.posonlyargs + given.args + given.kwonlyargs]
    for stars, parameter in [*plain, ("*", given.vararg), ("**", given.kwarg)]:
        if parameter and parameter.arg not in ("self", "cls"):
            yield stars + parameter.arg, ast.unparse(parameter.annotation or ast.Name("Any"))
    yield "return", ast.unparse(function.returns or ast.Name("Any"))


def untyped(source):
    return [
        f"{name}:{parameter} is {annotation}"
        for name, function in functions(ast.parse(source))
        for parameter, annotation in annotations(function)
        if re.search(r"\b(object|Any)\b", re.sub("|".join([*ANY_PART, r"'\w+'"]), "", annotation))
        and not any(re.fullmatch(pattern, f"{name}:{parameter}") for pattern in ANY_OBJECT)
    ]


@pytest.mark.parametrize("module", ["_core", "_system", "_pathfinder"])
def test_no_signature_says_object(module):
    found = untyped((PACKAGE / f"{module}.pyi").read_text())
    assert not found, "\n".join(found)


def test_the_check_sees_every_place():
    source = "class A:\n  def f(self, a: object, /, b: int, *c, d: list[Any], owner: object) -> object | None: ..."
    assert [text.split()[0] for text in untyped(source)] == ["A.f:a", "A.f:d", "A.f:*c", "A.f:return"]


PROGRAM = """
import numpy as np

import cupola
from cupola.core import Device, LaunchConfig, Program, ProgramOptions, StreamOptions, launch, system
from cupola.core.graph import *

gpu = Device(0)
stream = gpu.create_stream(options=StreamOptions(priority=-1))
gpu.create_event({"timing_enabled": True})
kernel = Program("...", "c++", ProgramOptions(arch="sm_90")).compile("cubin").get_kernel("k")
buffer = gpu.allocate(16, stream=stream)
buffer.copy_from(np.zeros(4, np.float32), stream=stream)
buffer.copy_to(bytearray(16), stream=stream)
launch(stream, LaunchConfig(grid=1, block=4), kernel, buffer, 2.5)
cupola.kernel("...", "k")[1, 4, stream](buffer, 2.5)
GraphDefinition().instantiate().launch(stream)
buffer.copy_to(stream=stream).fill(np.float32(1), stream=stream)
buffer.copy_to(bytearray(16), stream=stream).append(memoryview(buffer)[0])
cupola.core.ManagedMemoryResource().allocate(16, stream=stream).prefetch(gpu, stream=stream)
cupola.core.VirtualMemoryResource(gpu).config.peers = [1]
log: str = cupola.core.NVRTCError().log
try:
    mhz: int = system.Device(index=0).get_clock(system.typing.ClockType.SM).get_current_mhz()
except system.NotSupportedError:
    root: str = cupola.pathfinder.toolkit().root
"""
MISTAKES = {
    "stream": 'gpu.allocate(16, stream="default")',
    "stream of a launch": "launch(gpu, LaunchConfig(grid=1, block=4), kernel)",
    "option class": "gpu.create_event(StreamOptions())",
    "option's value": 'StreamOptions(priority="high")',
    "array": "buffer.copy_from([1.0, 2.0], stream=stream)",
    "enum": "system.Device(index=0).get_clock(3)",
}


@pytest.mark.skipif(ON_GPU, reason="reads only the stubs")
def test_mypy_accepts_a_program_and_rejects_each_mistake(tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM + "\n".join(MISTAKES.values()))
    # Faults inside the package are the linter's to report.
    arguments = ["-m", "mypy", "--strict", "--follow-imports=silent", "app.py"]
    env = {"MYPYPATH": PACKAGE.parent if (PACKAGE / "__init__.py").is_symlink() else None}
    output = run_python(*arguments, cwd=tmp_path, env=env, check=False).stdout
    lines = dict(enumerate(MISTAKES, PROGRAM.count("\n") + 1))
    rejected = [lines.get(int(line), line) for line in re.findall(r"^app\.py:(\d+): error", output, re.MULTILINE)]
    assert rejected == list(MISTAKES), output
