"""cuDLA, on a library that only pretends: no accelerator has run these bindings."""

import json
import os
import sys
from pathlib import Path

import pytest

from harness import ROOT, run_python

pytestmark = pytest.mark.fake

# It runs on each package, in a process where the recording library is the one that they find.
PROGRAM = """
import ctypes, importlib, json, sys
from bindings.proof.recorder import Recorder

recorder = Recorder("cudla", sys.argv[1])
cudla = importlib.import_module(sys.argv[2] + ".bindings.cudla")
word = lambda address: ctypes.c_uint64.from_address(address).value
number = lambda address: ctypes.c_uint32.from_address(address)
seen = []

def answer(name, arguments, result):
    if name == "cudlaDeviceGetAttribute":
        number(word(arguments[2])).value = 0x201
    elif name == "cudlaModuleGetAttributes":
        kind, value = number(arguments[1]).value, word(arguments[2])
        if kind in (0, 1, 4):
            number(value).value = kind
        for index in range({2: 0, 3: 1, 5: 4}.get(kind, 0)):
            at = word(value) + index * cudla.module_tensor_descriptor_dtype.itemsize
            ctypes.memmove(at, b"tensor%d" % index, 8)
    elif name == "cudlaSubmitTask":
        task = word(arguments[1])
        inputs = (ctypes.c_uint64 * number(task + 20).value).from_address(word(task + 24))
        seen.append([word(task), list(inputs), word(word(task + 8)), number(arguments[2]).value, word(arguments[3])])
    else:
        number(result).value = 8

recorder.answer = answer
seen += [cudla.device_get_attribute(1, 0).unified_addressing_supported, cudla.device_get_attribute(1, 1).device_version]
seen += [cudla.module_get_attributes(1, each) for each in (0, 1, 4)]
seen += [[tensor.name for tensor in cudla.module_get_attributes(1, each)] for each in (2, 3, 5)]
task = cudla.Task()
task.module_handle, task.input_tensor, task.output_tensor = 5, [6, 7], [8]
cudla.submit_task(1, task, 1, 9, 0)
cudla.submit_task(1, task.ptr, 1, 0, 0)
seen += [list(map(int, task.input_tensor)), cudla.get_last_error(1)]
try:
    cudla.destroy_device(1)
except cudla.CudlaError as error:
    seen.append([str(error), error.status])
print(json.dumps(seen))
"""


@pytest.mark.parametrize("root", ["cupola", "cuda"])
def test_attributes_tasks_and_errors(root, tmp_path):
    path = os.pathsep.join([str(ROOT / "tests" / "python"), os.environ.get("PYTHONPATH", "")])
    output = run_python(tmp_path, root, code=PROGRAM, env={"PYTHONPATH": path, "LD_LIBRARY_PATH": tmp_path}).stdout
    assert json.loads(output) == [
        *(1, 0x201, 0, 1, 4, [], ["tensor0"], [f"tensor{index}" for index in range(4)]),
        *([5, [6, 7], 8, 1, 9], [5, [6, 7], 8, 1, 0], [6, 7], 8, ["ERROR_INVALID_DEVICE (8)", 8]),
    ]


def test_our_declarations_are_those_of_nvidias_header():
    from bindings.proof.recorder import header_folders

    # isort: split
    from generator.headers import Headers, fields_of

    folder = Path(sys.prefix, "cudla/nvidia/cu13/include")
    if not folder.is_dir():
        pytest.skip("needs the header that `make setup` installs")
    ours, theirs = (Headers([name], [], folder, header_folders()[1]) for name in ("cudla.h", folder / "cudla.h"))

    def shape(kind):
        kind = kind.get_canonical()
        if kind.kind.name == "ENUM":
            return [(each.spelling, each.enum_value) for each in kind.get_declaration().get_children()]
        if kind.kind.name == "RECORD":
            return [(each.spelling, offset, shape(each.type)) for each, offset in fields_of(kind)]
        if kind.kind.name == "FUNCTIONPROTO":
            return [shape(each) for each in (kind.get_result(), *kind.argument_types())]
        return [shape(kind.get_pointee())] if kind.kind.name == "POINTER" else (kind.kind.name, kind.get_size())

    declared = ours.typedefs | ours.functions
    assert len(declared) > 30 and "CUDLA_VER_MAJOR" in theirs.constants
    for name, cursor in declared.items():
        assert shape(cursor.type) == shape((theirs.typedefs | theirs.functions)[name].type), name
