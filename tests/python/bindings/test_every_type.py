"""Every enum, constant, handle and struct, against cuda-bindings."""

import ctypes
import importlib
import inspect
import re

import numpy as np
import pytest

from bindings.proof.values import describe, properties

WITH_STATUS = ["driver", "runtime", "nvrtc"]
RAISING = ["nvjitlink", "nvvm", "nvfatbin", "cufile", "nvml", "cudla"]


def both(library):
    return [importlib.import_module(f"{root}.bindings.{library}") for root in ("cuda", "cupola")]


def classes(library, wanted):
    """(cuda-bindings' class, ours) for each public class that is `wanted`."""
    theirs, ours = both(library)
    names = [
        n for n, v in vars(theirs).items() if inspect.isclass(v) and not n.startswith(("_", "anon_")) and wanted(v)
    ]
    return [(getattr(theirs, name), getattr(ours, name)) for name in names]


def is_handle(cls):
    return hasattr(cls, "getPtr") and hasattr(cls, "__int__")


def is_struct(cls):
    return hasattr(cls, "getPtr") and not is_handle(cls)


def is_outer_struct(cls):
    """cuda-bindings makes a struct that is declared inside another only as part of that one."""
    return is_struct(cls) and not cls.__name__.startswith("CUstreamMemOp")


def ancestry(cls):
    return [base.__name__ for base in cls.__mro__ if base.__name__ not in ("Handle", "Struct", "Storage")]


@pytest.mark.parametrize("library", WITH_STATUS + RAISING)
def test_enums_and_constants(library):
    enums = classes(library, lambda cls: issubclass(cls, int))
    assert enums
    for theirs, ours in enums:
        for name, member in theirs.__members__.items():
            assert (ours[name].value, getattr(ours, name)) == (member.value, member)
            # A count that is kept at cuda-bindings' value is an alias of the member that the header has there.
            if not (name.endswith("COUNT") and ours[name].name not in theirs.__members__):
                assert ours[name].name == ours(int(member)).name == member.name
    theirs, ours = both(library)
    constants = {name: value for name, value in vars(theirs).items() if type(value) is int}
    assert {name: getattr(ours, name) for name in constants} == constants


@pytest.mark.parametrize("library", WITH_STATUS)
def test_handles(library):
    handles = classes(library, is_handle)
    assert handles
    for theirs, ours in handles:
        size = both(library)[1].sizeof(ours)
        assert (repr(ours(77)), int(ours()), ancestry(ours)) == (repr(theirs(77)), 0, ancestry(theirs))
        assert size == both(library)[0].sizeof(theirs) or theirs.__name__ == "VdpGetProcAddress"
        handle = ours()
        ctypes.memmove(handle.getPtr(), bytes([5]), 1)
        assert int(handle) == int(ours(_ptr=handle.getPtr())) == 5


def leaves(struct, path=()):
    """The path to each field that is no struct itself."""
    for name in properties(type(struct)):
        try:
            value = getattr(struct, name)
        except ValueError:  # An enum with no member for 0.
            value = None
        if is_struct(type(value)):
            yield from leaves(value, (*path, name))
        else:
            yield (*path, name)


def follow(struct, path):
    for name in path:
        struct = getattr(struct, name)
    return struct


def sample(like, module):
    """A value for a field that now holds `like`, in the types of `module`, that sets its first and last bytes."""
    cls = getattr(module, type(like).__name__, None)
    if isinstance(like, list):
        return [sample(item, module) for item in like]
    if isinstance(like, bytes):
        return bytes(1 + index % 100 for index in range(len(like)))
    if hasattr(like, "name"):
        return min(cls, key=abs)
    if is_struct(type(like)):
        struct = cls()
        ctypes.memset(struct.getPtr(), 1, 4)
        return struct
    return 1.5 if isinstance(like, float) else 0x7F


@pytest.mark.parametrize("library", WITH_STATUS[:2])
def test_struct_fields(library):
    modules = both(library)
    checked = 0
    for classes_ in classes(library, is_outer_struct):
        size = modules[0].sizeof(classes_[0])
        assert (modules[1].sizeof(classes_[1]), ancestry(classes_[1])) == (size, ancestry(classes_[0]))
        for path in leaves(classes_[0]()):
            like = follow(classes_[1](), path)
            # Lists have their own test. cuda-bindings cannot set the others, or not to a text.
            if like in ([], b"") or path[-1] in ("bytes", "dstActBytes"):
                continue
            # Memory of all ones shows how wide a write is, as well as where it goes.
            memories = [ctypes.create_string_buffer(b"\xff" * size, size) for _ in modules]
            structs = [cls(ctypes.addressof(memory)) for cls, memory in zip(classes_, memories, strict=True)]
            for struct, module in zip(structs, modules, strict=True):
                setattr(follow(struct, path[:-1]), path[-1], sample(like, module))
            assert memories[1].raw == memories[0].raw, (classes_[0], path)
            wanted = follow(structs[0], path)
            assert describe(follow(structs[1], path), wanted) == describe(wanted, wanted), (classes_[0], path)
            checked += 1
    assert checked > 600


@pytest.mark.parametrize("library", WITH_STATUS[:2])
def test_list_fields(library):
    checked = 0
    for pair in classes(library, is_outer_struct):
        for path in leaves(pair[0]()):
            if follow(pair[1](), path) != [] or path[-1] == "phGraph_out":  # Only the library sets that one.
                continue
            places = []
            for cls, module in zip(pair, both(library), strict=True):
                struct = cls()
                owner = follow(struct, path[:-1])
                doc = inspect.getdoc(type(follow(pair[0](), path[:-1]))) or inspect.getdoc(pair[0].__mro__[-2])
                element = getattr(module, doc.partition(f"\n{path[-1]} : ")[2].split()[0])
                if path[-1] in ("dsts", "srcs"):
                    owner.set_dsts_srcs(*[[element(), element()]] * 2)
                    assert owner.count == 2
                else:
                    setattr(owner, path[-1], [element(), element()])
                words = np.frombuffer(ctypes.string_at(struct.getPtr(), module.sizeof(cls) // 8 * 8), np.uint64)
                places.append((np.flatnonzero(words > 2**32).tolist(), len(getattr(owner, path[-1]))))
            assert places[1] == places[0], (pair[0], path)
            checked += 1
    assert checked > 10


@pytest.mark.parametrize("library", WITH_STATUS[:2])
def test_struct_reprs(library):
    for theirs, ours in classes(library, is_outer_struct):
        if theirs.__name__.startswith("CUeglFrame"):  # cuda-bindings raises TypeError.
            assert "pPitch : [0, 0, 0]" in repr(ours())
            continue
        public = [line for line in repr(theirs()).splitlines() if line and not line.startswith("_")]
        for wanted, shown in zip(public, repr(ours()).splitlines(), strict=True):
            # Where an enum has no member for 0, cuda-bindings shows the error that it got.
            if not wanted.endswith("<ValueError>") and "dstActBytes" not in wanted:
                assert re.sub(r"\b(dsts|srcs|sizes|attrsIdxs) : 0x0$", r"\1 : 0", shown) == wanted, theirs


def offsets(dtype):
    """Each field's place and width, all the way down."""
    dtype = dtype.base
    return (
        {n: (dtype.fields[n][1], dtype[n].shape, offsets(dtype[n])) for n in dtype.names} if dtype.names else dtype.str
    )


@pytest.mark.parametrize("library", ["cufile", "nvml", "cudla"])
def test_dtypes(library):
    theirs, ours = both(library)
    names = [name for name in vars(theirs) if name.endswith("_dtype") and not name.startswith("_")]
    assert len(names) > 7
    for name in names:
        wanted, offered = getattr(theirs, name), getattr(ours, name)
        # cuda-bindings takes an unsigned long for 4 bytes.
        corrected = repr(offsets(wanted)).replace("'ul_val': (0, (), '<u4')", "'ul_val': (0, (), '<u8')")
        assert (repr(offsets(offered)), offered.itemsize) == (corrected, wanted.itemsize), name


@pytest.mark.parametrize("library", ["cufile", "nvml", "cudla"])
def test_record_fields(library):
    checked = 0
    for theirs, ours in classes(library, lambda cls: hasattr(cls, "from_ptr")):
        assert hasattr(ours, "__len__") == hasattr(theirs, "__len__")
        public = [{name for name in dir(cls) if name[0] != "_" and name != "reserved"} for cls in (theirs, ours)]
        # cuda-bindings takes the size of a placement for the length of the list.
        assert public[0] == public[1] - ({"placement_size"} if "VgpuCreatablePlacement" in ours.__name__ else set())
        # Small bytes that differ by position: valid text, and counts that fit their arrays when they are one byte.
        pattern = bytes(index % 97 + 1 if index % 7 else 0 for index in range(1, len(bytes(ours())) + 1))
        wanted, offered = theirs.from_buffer(bytearray(pattern)), ours.from_buffer(bytearray(pattern))
        for name in properties(theirs):
            if type(getattr(ours(), name)) in (int, float, str):
                assert getattr(offered, name) == getattr(wanted, name), (theirs, name)
                checked += 1
    assert checked > (20 if library == "cudla" else 40)
