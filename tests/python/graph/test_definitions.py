"""Nodes, edges and updates. Nearly all of it passes with NVIDIA's package too."""

import ctypes
import pickle
import re
import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cupola.core.graph import GraphDefinition

HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def test_each_node_has_its_class_and_its_parameters(both):
    g = both.GraphDefinition()
    event, source = both.gpu.create_event(), both.pinned()
    kernel = g.launch(both.core.LaunchConfig(grid=(2, 3), block=4, shmem_size=64), both.idle)
    assert (kernel.grid, kernel.block, kernel.shmem_size, kernel.kernel) == ((2, 3, 1), (4, 1, 1), 64, both.idle)
    assert kernel.config == both.core.LaunchConfig(grid=(2, 3), block=4, shmem_size=64)
    fill = kernel.memset(both.out, b"\x01\x02", 2, 2, 8)
    assert (fill.dptr, fill.value, fill.element_size) == (int(both.out.handle), 0x201, 2)
    assert (fill.width, fill.height, fill.pitch) == (2, 2, 8)
    copy = fill.memcpy(both.out, source, 8)
    assert (copy.dst, copy.src, copy.size) == (int(both.out.handle), int(source.handle), 8)
    assert copy.record(event).event == g.wait(event).event == event
    assert g.callback(print).callback is print
    assert g.callback(HostFunction(lambda _: None)).callback is None
    memory = g.allocate(256)
    assert (memory.bytesize, memory.device_id, memory.memory_type, memory.peer_access) == (256, 0, "device", ())
    assert memory.deallocate(memory.dptr).dptr == memory.dptr
    assert g.embed(both.GraphDefinition()).child_graph.nodes() == set()
    assert g.join(kernel, copy).pred == {kernel, copy}
    assert {(type(node).__name__, node.type.name.removeprefix("CU_GRAPH_NODE_TYPE_")) for node in g.nodes()} == {
        ("KernelNode", "KERNEL"),
        ("MemsetNode", "MEMSET"),
        ("MemcpyNode", "MEMCPY"),
        ("EventRecordNode", "EVENT_RECORD"),
        ("EventWaitNode", "WAIT_EVENT"),
        ("HostCallbackNode", "HOST"),
        ("AllocNode", "MEM_ALLOC"),
        ("FreeNode", "MEM_FREE"),
        ("ChildGraphNode", "GRAPH"),
        ("EmptyNode", "EMPTY"),
    }


def test_protocols(both):
    g = both.GraphDefinition()
    first, condition = g.empty(), g.create_condition()
    second = first.callback(print)
    assert next(iter(second.pred)) is first and first.graph == g and hash(first.graph) == hash(g)
    assert g != both.GraphDefinition() and first != second and condition != g.create_condition()
    assert weakref.ref(first)() is first and weakref.ref(g)() is g
    for thing, form in [
        (g, "<GraphDefinition handle=#>"),
        (condition, "<GraphCondition handle=#>"),
        (second, "<HostCallbackNode handle=# callback=print>"),
        (
            g.memcpy(both.out, both.gpu.allocate(4, stream=both.stream), 4),
            "<MemcpyNode handle=# dst=#(H) src=#(D) size=4>",
        ),
        (g.if_then(condition), "<IfNode handle=# condition=#>"),
    ]:
        assert re.sub("0x[0-9a-f]+", "#", repr(thing)) == form
    with pytest.raises(TypeError):
        pickle.dumps(first)


def test_conditional_nodes_run_the_branch_that_is_chosen(both):
    g = both.GraphDefinition()
    address = int(both.out.handle)
    skipped = g.if_then(g.create_condition(0))
    either = skipped.if_else(g.create_condition(0))
    switch = either.switch(g.create_condition(2), 3)
    loop = switch.while_loop(g.create_condition(0))
    for position, body in enumerate([skipped.then, either.then, either.else_, *switch.branches, loop.body]):
        body.memset(address + position, 1, 1)
    assert [node.cond_type for node in (skipped, either, switch, loop)] == ["if", "if", "switch", "while"]
    assert list(both.run(g)[:7]) == [0, 0, 1, 0, 0, 1, 0]


def test_edges_are_a_mutable_set(both):
    g = both.GraphDefinition()
    a, b, c, d = (g.empty() for _ in range(4))
    a.succ = [b, c]
    a.succ.add(b)
    before = d.pred
    before |= {b, c}
    assert g.edges() == {(a, b), (a, c), (b, d), (c, d)}
    assert (len(a.succ), b in a.succ, 3 in a.succ, a.succ & {b, d}) == (2, True, False, {b})
    before -= {b}
    a.succ.discard(d)
    a.succ.remove(c)
    assert g.edges() == {(a, b), (c, d)}
    a.succ.update(c, [d])
    d.pred.clear()
    assert g.edges() == {(a, b), (a, c)}


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(["add", "discard", "set", "destroy"]), st.booleans(), *[st.integers(0, 5)] * 2))
)
def test_edits_agree_with_a_plain_set(edits):
    g = GraphDefinition()
    nodes, model = [g.empty() for _ in range(6)], set()
    for edit, forward, i, j in edits:
        here, there = nodes[i], nodes[j]
        if here is there:
            continue
        side, edge = ("succ", (here, there)) if forward else ("pred", (there, here))
        if edit == "destroy":
            here.destroy()
            nodes[i], model = g.empty(), {each for each in model if here not in each}
        elif edit == "set":
            setattr(here, side, [there])
            model = {each for each in model if each[not forward] is not here} | {edge}
        else:
            getattr(getattr(here, side), edit)(there)
            getattr(model, edit)(edge)
        assert g.edges() == model


def test_a_destroyed_node_is_harmless(both):
    g = both.GraphDefinition()
    first = g.empty()
    fill = first.memset(both.out, 42, 4)
    fill.destroy()
    fill.destroy()
    assert (fill.is_valid, fill.type, fill.handle, fill.pred, fill.value) == (False, None, None, set(), 42)
    assert (g.nodes(), g.edges()) == ({first}, set())
    for misuse in [lambda: first.succ.add(fill), lambda: fill.update(value=1), lambda: fill.join()]:
        with pytest.raises(RuntimeError, match="destroyed"):
            misuse()


def test_replacing_a_child_ends_the_old_copy(both):
    child, other, g = (both.GraphDefinition() for _ in range(3))
    child.memset(both.out, 1, 1)
    other.memset(both.out, 2, 2)
    node = g.embed(child)
    old = node.child_graph
    (inner,) = old.nodes()
    inner.update(value=3)
    assert (both.run(g)[0], both.run(child)[0]) == (3, 1)
    node.update(other)
    assert (old.is_valid, inner.is_valid, both.run(g)[:3]) == (False, False, b"\2\2\0")
    with pytest.raises(RuntimeError, match="no longer valid"):
        old.nodes()


def test_updates_of_a_definition_keep_the_rest_and_spare_earlier_graphs(both):
    g, source, calls = both.GraphDefinition(), both.pinned(), []
    fill = g.memset(source, 1, 4)
    copy = fill.memcpy(both.out, source, 2)
    call = copy.callback(lambda: calls.append("old"))
    earlier = g.instantiate()
    fill.update(value=7)
    copy.update(size=3)
    call.update(HostFunction(lambda data: calls.append(ctypes.string_at(data, 3))), user_data=b"new")
    assert (both.run(earlier)[:4], both.run(g)[:4], calls) == (b"\1\1\0\0", b"\7\7\7\0", ["old", b"new"])


def test_updates_of_an_executable_graph_spare_the_definition(both):
    g, child, other, calls = both.GraphDefinition(), both.GraphDefinition(), both.GraphDefinition(), []
    source, address = both.pinned(), int(both.out.handle)
    both.ints(source)[0] = 0x0504
    child.memset(address + 2, 1, 1)
    other.memset(address + 2, 8, 1)
    fill = g.memset(both.out, 1, 1)
    copy = fill.memcpy(address + 1, source, 1)
    inner = copy.embed(child)
    call = inner.callback(lambda: calls.append("old"))
    record = call.record(both.gpu.create_event())
    wait = g.wait(both.gpu.create_event())
    graph = g.instantiate()
    graph[fill].update(dst=both.out, value=9, width=1)
    graph[copy].update(dst=address + 1, src=int(source.handle) + 1, size=1)
    graph[inner].update(other)
    graph[call].update(lambda: calls.append("new"))
    graph[record].update(both.stream.record())
    graph[wait].update(both.stream.record())
    assert (both.run(graph)[:3], calls, fill.value) == (b"\x09\5\x08", ["new"], 1)
    graph[fill].disable()
    both.ints()[0] = 0
    assert (graph[fill].is_enabled, both.run(graph)[0]) == (False, 0)
    graph[fill].enable()
    assert both.run(graph)[0] == 9


def test_kernel_nodes_take_new_shapes_and_arguments(both):
    g = both.GraphDefinition()
    node = g.launch(both.one, both.add, both.out, ctypes.c_int(1))
    graph = g.instantiate()
    node.update(config=both.core.LaunchConfig(grid=10, block=1))
    both.run(g)
    node.update(args=(both.out, ctypes.c_int(10)))
    both.run(g)
    graph[node].update(config=both.one, kernel=both.add, args=(both.out, ctypes.c_int(1000)))
    both.run(graph)
    assert both.ints()[0] == 1110


def test_memory_from_an_allocation_node(both):
    g = both.GraphDefinition()
    memory = g.allocate(16)
    memory.memset(memory.dptr, 6, 16).memcpy(both.out, memory.dptr, 16).deallocate(memory.dptr)
    graph = g.instantiate()
    assert both.run(graph) == both.run(graph) == b"\6" * 16


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda s, g: g.memset(s.out, 256, 1), OverflowError),
        (lambda s, g: g.memset(s.out, b"abc", 1), ValueError),
        (lambda s, g: g.memset(s.out, 1, 1, dst_owner=s), ValueError),
        (lambda s, g: g.memset(s.out, 1, 1).update(dst_owner=s), ValueError),
        (lambda s, g: g.allocate(8, memory_type="disk"), ValueError),
        (lambda s, g: g.launch(s.one, s.idle).update(kernel=s.idle), ValueError),
        (lambda s, g: g.launch(s.core.LaunchConfig(grid=1, block=1, is_cooperative=True), s.idle), NotImplementedError),
        (lambda s, g: g.callback(3), TypeError),
        (lambda s, g: g.callback(print, user_data=1), ValueError),
        (lambda s, g: g.callback(ctypes.CFUNCTYPE(ctypes.c_int)(int)), TypeError),
        (lambda s, g: g.if_then(3), TypeError),
        (lambda s, g: g.empty().succ.add(3), TypeError),
        (lambda s, g: g.empty().succ.add(s.GraphDefinition().empty()), ValueError),
        (lambda s, g: [node := g.empty(), g.instantiate()[node]], TypeError),
        (lambda s, g: g.instantiate().update(3), TypeError),
        (lambda s, g: g.instantiate().update(s.building()), ValueError),
        (lambda s, g: g.switch(g.create_condition(), -1), OverflowError),
        (lambda s, g: g.create_condition(2**32), OverflowError),
        (lambda s, g: s.ExecutableKernelNode(), RuntimeError),
        (lambda s, g: s.Graph(), RuntimeError),
        (lambda s, g: s.GraphBuilder(), NotImplementedError),
    ],
)
def test_mistakes_raise_the_same_types(both, mistake, error):
    with pytest.raises(error):
        mistake(both, both.GraphDefinition())


def test_mistakes_are_explained(ours):
    g = ours.GraphDefinition()
    with pytest.raises(ValueError, match="reach 17 bytes into dst, a buffer of 16"):
        g.memset(ours.out, 0, 17)
    with pytest.raises(TypeError, match=r"add\(int\*, int\) takes 2 arguments, got 1"):
        g.launch(ours.one, ours.add, ours.out)
    with pytest.raises(ours.core.CUDAError, match="block of 2048 threads"):
        g.launch(ours.core.LaunchConfig(grid=1, block=2048), ours.idle)
    assert g.nodes() == set()
    first = g.empty()
    first.pred.add(first.join())
    with pytest.raises(ours.GraphInstantiationError, match="cycle"):
        g.instantiate()


@pytest.mark.parametrize("captured", [False, True])
def test_an_update_cannot_reach_past_the_buffers_that_a_node_has(ours, captured):
    small, large = (ours.gpu.allocate(size, stream=ours.stream) for size in (16, 64))
    ours.stream.sync()
    if captured:
        with ours.capture() as builder:
            small.fill(0, stream=builder)
            small.copy_from(ours.out, stream=builder)
        fill, copy = next(iter(builder.graph_definition.edges()))
    else:
        fill = ours.GraphDefinition().memset(small, 0, 16)
        copy = fill.memcpy(small, ours.out, 16)
    for size in (8, 16):
        with pytest.raises(ValueError, match="reach 17 bytes into dst, a buffer of 16"):
            fill.update(width=17)
        with pytest.raises(ValueError, match="reach 17 bytes into src, a buffer of 16"):
            copy.update(dst=large, size=17)
        fill.update(width=size)
        copy.update(size=size)
    fill.update(dst=large, width=64)
    assert (fill.width, copy.size) == (64, 16)


def test_subtracting_from_edges_ignores_what_is_not_a_node(both):
    first = both.GraphDefinition().empty()
    edges = first.join().pred
    edges -= {first, 1}
    assert len(edges) == 0


def test_the_driver_writes_a_dot_file(both, tmp_path):
    g = both.GraphDefinition()
    g.launch(both.one, both.idle)
    g.debug_dot_print(str(tmp_path / "g.dot"), both.GraphDebugPrintOptions(verbose=True))
    assert (tmp_path / "g.dot").read_text().startswith("digraph")


@pytest.mark.fake
def test_graphs_and_nodes_have_the_drivers_ids(both):
    one, other = both.GraphDefinition(), both.GraphDefinition()
    nodes = [graph.memset(both.out, 0, 4) for graph in (one, one, other)]
    assert [node.local_id for node in nodes] == [0, 1, 0] and len({node.tools_id for node in nodes}) == 3
    assert len({one.id, other.id, one.instantiate().id}) == 3
