"""One body runs on cuda.core and on Cupola, and the results must agree."""

import ctypes
import importlib
import inspect
import itertools
import pickle
import threading

import numpy as np
import pytest

import cupola

ROOTS = "cuda", "cupola"
MODULES = "core", "core.graph", "core.utils", "core.system", "core.texture", "core.checkpoint"


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Exception:
        return "refused"


def test_layouts_give_strides_or_none_in_the_same_cases():
    views = [importlib.import_module(f"{root}.core.utils").StridedMemoryView for root in ROOTS]
    kinds = [type(view.from_array_interface(np.zeros(1))._layout) for view in views]
    starts = ["L(s, None, 4)", "L.dense(s, 4)", "L.dense(s, 4, 'F')"]
    steps = [
        "x",
        "x.squeezed()",
        "x.flattened()",
        "x.flattened(0,0)",
        "x.to_dense()",
        'x.to_dense("C")',
        'x.to_dense("F")',
        "x.unsqueezed(0)",
        "x.reshaped((-1,))",
        "x.reshaped(x.shape)",
        "x[()]",
        "x[:]",
        "x[0]",
        "x[1:]",
        "x[::2]",
        "x.broadcast_to(x.shape)",
        "x.repacked(2)",
        "x.repacked(4)",
        "x.permuted(tuple(range(x.ndim))[::-1])",
        "x.permuted(tuple(range(x.ndim)))",
        "x.unsqueezed(())",
    ]
    shapes = [(), (1,), (6,), (0,), (2, 3), (1, 6), (0, 6), (2, 1, 3)]

    def run(kind, shape, *texts):
        x = None
        for text in texts:
            x = eval(text, {"L": kind, "s": shape, "x": x})
        # An axis of one element is never stepped along, so any stride is right for it.
        strides = x.strides and [stride for stride, extent in zip(x.strides, x.shape, strict=True) if extent != 1]
        return x.shape, strides, x.strides_in_bytes is None, x.slice_offset

    differences = []
    for case in itertools.product(shapes, starts, steps, steps):
        theirs, ours = (outcome(run, kind, *case) for kind in kinds)
        if theirs not in ("refused", ours):
            differences.append((case, theirs, ours))
    assert differences == []


def has_setter(attribute):
    if not inspect.isgetsetdescriptor(attribute):
        return isinstance(attribute, property) and attribute.fset is not None
    # Python does not tell, so read the second function of the PyGetSetDef, which the descriptor's last field names.
    definition = ctypes.c_void_p.from_address(id(attribute) + type(attribute).__basicsize__ - 8).value
    return ctypes.c_void_p.from_address(definition + 16).value is not None


def test_what_cuda_core_lets_be_set_can_be_set():
    checked = 0
    for module in MODULES:
        theirs, ours = (importlib.import_module(f"{root}.{module}") for root in ROOTS)
        for name, kind in inspect.getmembers(theirs, inspect.isclass):
            for field in dir(kind) if name[0] != "_" and hasattr(ours, name) else ():
                attribute = inspect.getattr_static(kind, field, None)
                if field[0] != "_" and has_setter(attribute):
                    own = inspect.getattr_static(getattr(ours, name), field, None)
                    assert not isinstance(own, property) or own.fset, (name, field)
                    checked += 1
    assert checked > 20


def test_each_thread_has_its_own_equal_device(core):
    found = []
    thread = threading.Thread(target=lambda: found.extend([core.Device(0), core.Device(0)]))
    thread.start()
    thread.join()
    assert found[0] is found[1] and found[0] == core.Device(0) and found[0] is not core.Device(0)


def test_a_refusal_that_cupola_explains_is_still_a_cuda_error(core, tmp_path):
    graph = importlib.import_module(f"{core.__name__.partition('.')[0]}.core.graph")
    stream, first, second = core.Device().create_stream(), graph.GraphDefinition(), graph.GraphDefinition()

    def begin_twice():
        builder = stream.create_graph_builder().begin_building()
        try:
            stream.create_graph_builder().begin_building()
        finally:
            builder.close()

    for mistake in (
        lambda: first.debug_dot_print(str(tmp_path / "missing" / "a.dot")),
        lambda: first.empty().join(second.empty()),
        lambda: core.ObjectCode.from_cubin(str(tmp_path / "missing.cubin")).get_kernel("k"),
        begin_twice,
    ):
        with pytest.raises(Exception) as caught:
            mistake()
        assert "CUDAError" in [kind.__name__ for kind in type(caught.value).__mro__]
        if isinstance(caught.value, cupola.core.CUDAError):
            loaded = pickle.loads(pickle.dumps(caught.value))
            assert (type(loaded), str(loaded), loaded.code) == (
                type(caught.value),
                str(caught.value),
                caught.value.code,
            )
