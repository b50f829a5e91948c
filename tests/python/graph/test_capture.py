"""Builders, `with` blocks, and pictures."""

import ctypes
import shutil
import sys
import threading
import xml.etree.ElementTree as ElementTree

import pytest

import cupola
from harness import ROOT, run_python


def test_a_builder_goes_through_its_states(both):
    builder = both.stream.create_graph_builder()
    assert (builder.stream is both.stream, builder.is_building, builder.is_join_required) == (True, False, False)
    for early in [builder.end_building, builder.complete, builder.create_condition, lambda: builder.split(2)]:
        with pytest.raises(RuntimeError):
            early()
    with pytest.raises(ValueError):
        builder.begin_building("eager")
    assert builder.begin_building() is builder and builder.is_building
    both.out.fill(3, stream=builder)
    with pytest.raises(RuntimeError):
        builder.complete()
    definition = builder.end_building().graph_definition
    with pytest.raises(RuntimeError):
        builder.begin_building()
    builder.close()
    builder.close()
    assert (builder.is_closed, both.ints()[0], both.run(definition)) == (True, 0, b"\3" * 16)


@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed"])
def test_split_and_join_make_a_diamond(both, mode):
    builder = both.gpu.create_graph_builder().begin_building(mode)
    both.core.launch(builder, both.one, both.idle)
    left, right = builder.split(2)
    assert (left is builder, right.is_join_required) == (True, True)
    both.core.launch(left, both.one, both.idle)
    both.out.fill(1, stream=right)
    assert both.GraphBuilder.join(right, left) is builder and right.is_closed
    both.core.launch(builder, both.one, both.idle)
    nodes = builder.end_building().graph_definition.nodes()
    assert sorted((len(node.pred), len(node.succ)) for node in nodes) == [(0, 2), (1, 1), (1, 1), (2, 0)]


def test_children_and_callbacks_run_in_order(both):
    child, builder, seen = both.building(), both.building(), []
    both.out.fill(5, stream=child)
    builder.callback(lambda: seen.append(both.ints()[0]))
    builder.embed(child.end_building())
    builder.callback(lambda: seen.append(both.ints()[0]))
    both.run(builder.end_building())
    assert seen == [0, 0x05050505]


def test_a_body_can_be_captured_or_built_by_hand(both):
    builder = both.building()
    then, otherwise = builder.if_else(builder.create_condition(1))
    both.out.fill(1, stream=then.begin_building())
    then.end_building()
    otherwise.graph_definition.memset(both.out, 2, 16)
    builder.switch(builder.create_condition(1), 2)[1].graph_definition.memset(both.out, 3, 1)
    assert both.run(builder.end_building())[:2] == b"\3\1"


def test_kernels_steer_nested_conditionals(both):
    builder = both.building()
    again = builder.create_condition(1)
    body = builder.while_loop(again).begin_building()
    case = body.create_condition()
    both.core.launch(body, both.one, both.choose, case, ctypes.c_uint(1))
    for amount, branch in zip([1000, 3], body.switch(case, 2), strict=True):
        both.core.launch(branch.begin_building(), both.one, both.add, both.out, ctypes.c_int(amount))
        branch.end_building()
    both.core.launch(body, both.one, both.below, again, both.out, ctypes.c_int(20))
    body.end_building()
    both.run(builder.end_building())
    assert both.ints()[0] == 21


@pytest.mark.parametrize("closing", [True, False])
def test_memory_allocated_in_a_capture_is_freed_in_it(both, closing):
    builder = both.building()
    scratch = both.core.GraphMemoryResource(both.gpu).allocate(16, stream=builder)
    scratch.fill(4, stream=builder)
    both.out.copy_from(scratch, stream=builder)
    if closing:
        scratch.close()
    del scratch
    kinds = {type(node).__name__ for node in builder.end_building().graph_definition.nodes()}
    graph = builder.complete(both.GraphCompleteOptions(upload_stream=both.stream))
    graph.upload(both.stream)
    assert ("FreeNode" in kinds, both.run(graph), both.run(graph)) == (True, b"\4" * 16, b"\4" * 16)


def test_launches_that_name_no_stream_go_to_the_innermost_block(ours):
    with ours.capture() as builder:
        ours.add[1, 1](ours.out, 1)
        with builder.if_then(builder.create_condition(1)) as body:
            ours.idle[2, 1]()
        ours.core.launch(builder, ours.one, ours.idle)
        elsewhere = threading.Thread(target=ours.idle[1, 1])
        elsewhere.start()
        elsewhere.join()
        with builder.split(2)[1] as side:
            ours.idle[3, 1]()
        ours.GraphBuilder.join(builder, side)
    ours.idle[4, 1]()
    assert sorted(node.describe() for node in builder.graph_definition.nodes()) == [
        "if",
        "kernel add",
        *["kernel idle"] * 2,
    ]
    assert [node.grid for node in body.graph_definition.nodes()] == [(2, 1, 1)]


def raising(s, builder):
    builder.split(2)[1].callback(print)
    raise KeyError


def waiting(s, builder):
    s.idle[1, 1]()
    s.stream.sync()


def waiting_quietly(s, builder):
    with pytest.raises(s.core.CUDAError):
        waiting(s, builder)


def not_joining(s, builder):
    s.out.fill(1, stream=builder.split(2)[1])


def raising_in_a_body(s, builder):
    with builder.while_loop(builder.create_condition()) as body:
        s.idle[1, 1]()
        s.out.fill(1, stream=body.split(2)[1])
        raise KeyError


def waiting_in_a_body(s, builder):
    with builder.if_then(builder.create_condition()) as body:
        body.stream.sync()


def waiting_for_the_gpu_in_a_body(s, builder):
    with builder.if_then(builder.create_condition()):
        s.gpu.sync()


def not_joining_in_a_body(s, builder):
    with builder.if_then(builder.create_condition()) as body:
        not_joining(s, body)


def dropping_a_body(s, builder):
    s.out.fill(1, stream=builder.while_loop(builder.create_condition()).begin_building())


@pytest.mark.parametrize(
    ("mistake", "error", "text"),
    [
        (raising, KeyError, None),
        (waiting, cupola.core.CUDAError, "CAPTURE_UNSUPPORTED"),
        (waiting_quietly, cupola.core.CUDAError, "an earlier error invalidated"),
        (not_joining, cupola.core.CUDAError, "must be joined"),
        (raising_in_a_body, KeyError, None),
        (waiting_in_a_body, cupola.core.CUDAError, "CAPTURE_UNSUPPORTED"),
        (waiting_for_the_gpu_in_a_body, cupola.core.CUDAError, "cannot be waited for"),
        (not_joining_in_a_body, cupola.core.CUDAError, "must be joined"),
        (dropping_a_body, RuntimeError, "failed or was abandoned"),
    ],
)
def test_a_failed_capture_leaves_the_stream_usable(ours, mistake, error, text):
    with pytest.raises(error, match=text), ours.capture(ours.stream) as builder:
        mistake(ours, builder)
    with pytest.raises(RuntimeError, match="failed or was abandoned"):
        builder.complete()
    with ours.capture(ours.stream) as builder:
        ours.out.fill(9, stream=ours.stream)
    assert ours.run(builder) == b"\x09" * 16


def test_dropping_a_builder_abandons_its_capture(ours):
    ours.out.fill(1, stream=ours.stream.create_graph_builder().begin_building())
    ours.out[:1].fill(2, stream=ours.stream)
    ours.stream.sync()
    assert ours.ints()[0] == 2


def test_dropping_a_graph_does_not_invalidate_a_global_capture(ours):
    g = ours.GraphDefinition()
    g.callback(lambda: None)
    graph = g.instantiate()
    graph.launch(ours.stream)
    with ours.capture(ours.stream, mode="global") as builder:
        del graph, g
        ours.out.fill(2, stream=builder)
    assert ours.run(builder) == b"\2" * 16


def test_a_body_and_its_graph_that_are_both_invalidated_do_not_crash():
    code = """
        import contextlib
        from cupola.core import CUDAError
        from cupola.core.graph import capture
        with contextlib.suppress(CUDAError), capture() as builder, builder.if_then(builder.create_condition()) as body:
            with contextlib.suppress(CUDAError):
                builder.stream.sync()
            body.stream.sync()
        """
    assert "the graph's stream is lost" in run_python(code=code).stderr


def test_an_exception_in_a_callback_is_reported(ours, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    g = ours.GraphDefinition()
    g.callback(lambda: 1 / 0).memset(ours.out, 1, 1)
    assert (ours.run(g)[0], reports) == (1, [ZeroDivisionError])


@pytest.fixture
def drawn(ours):
    scale = cupola.kernel("namespace ops { template <class T> __global__ void scale(T*) {} }", "ops::scale<float>")
    with ours.capture() as builder:
        scale[2, 32](ours.out)
        with builder.while_loop(builder.create_condition(0)) as body:
            ours.out.fill(0, stream=body)
    return builder


def test_a_picture_names_kernels_as_their_source_does(drawn):
    dot = drawn.to_dot()
    assert 'label="ops::scale<float>\\ngrid (2, 1, 1), block (32, 1, 1)"' in dot and "n_0 -> n_1;" in dot
    assert dot == drawn.graph_definition.to_dot() == drawn.complete().to_dot()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_notebook_gets_an_svg(drawn):
    words = set(ElementTree.fromstring(drawn._repr_svg_()).itertext())
    assert {"ops::scale<float>", "while", "memset"} <= words


def test_without_graphviz_a_notebook_falls_back_to_the_repr(drawn, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert drawn.complete()._repr_svg_() is None


def test_the_solver_converges():
    assert "sweeps in one launch" in run_python(ROOT / "examples" / "jacobi.py").stdout
