"""A graph keeps what it uses for as long as it may run, and no longer."""

import contextlib
import gc
import sys
import threading
import time
import weakref

import pytest

from cupola.bindings import driver
from cupola.core import Buffer, MemoryResource
from harness import run_python


class Call:
    """A callback that can be watched."""

    def __call__(self):
        pass


def watched(use, thing=None):
    """Gives an object to `use`, and keeps only a weak reference. Returns that, and what `use` returned."""
    thing = thing or Call()
    return weakref.ref(thing), use(thing)


class Counting(MemoryResource):
    """Notes which of its buffers are live."""

    is_device_accessible, is_host_accessible, device_id = True, False, 0

    def __init__(self, scene):
        self.scene, self.live = scene, {}

    def allocate(self, size=16, *, stream=None):
        inner = self.scene.gpu.allocate(size, stream=self.scene.stream)
        self.live[int(inner.handle)] = inner
        return Buffer.from_handle(inner.handle, size, mr=self, stream=self.scene.stream)

    def deallocate(self, ptr, size, *, stream):
        del self.live[int(ptr)]

    def watch(self):
        return [weakref.ref(inner) for inner in self.live.values()]


@contextlib.contextmanager
def stalled(scene):
    """What is launched in the scene's stream meanwhile stays in flight."""
    go = scene.pinned()
    # Freeing pinned memory meanwhile would wait for the stall.
    gc.collect()
    scene.core.launch(scene.stream, scene.one, scene.stall, go)
    try:
        yield
    finally:
        scene.ints(go)[0] = 1
        scene.stream.sync()


def test_owners_last_through_clones_and_graphs(both):
    child, parent = both.GraphDefinition(), both.GraphDefinition()
    call, _ = watched(child.callback)
    owner, _ = watched(lambda thing, g=child: g.memset(int(both.out.handle), 1, 4, dst_owner=thing))
    argument, _ = watched(lambda buffer, g=child: g.launch(both.one, both.stall, buffer), both.pinned())
    parent.embed(child)
    del child, _
    assert both.held(call, owner, argument)
    graph = parent.instantiate()
    del parent
    assert both.held(call, owner, argument)
    graph.close()
    assert both.released(call, owner, argument)


def test_owners_last_through_a_clone_that_the_driver_makes(both):
    g = both.GraphDefinition()
    call, node = watched(g.callback)
    status, clone = driver.cuGraphClone(int(g.handle))
    node.destroy()
    del g, node
    assert status == 0 and both.held(call)
    driver.cuGraphDestroy(clone)
    assert both.released(call)


def test_removing_or_updating_a_node_releases_only_its_own(both):
    g = both.GraphDefinition()
    (removed, first), (replaced, second), (other, _) = (watched(g.callback) for _ in range(3))
    first.destroy()
    second.update(print)
    del first
    assert both.released(removed, replaced) and both.held(other)


def test_a_node_removed_from_an_embedded_copy_releases_its_own(both):
    inner, child, parent = (both.GraphDefinition() for _ in range(3))
    call, _ = watched(inner.callback)
    child.embed(inner)
    embedded = parent.embed(child)
    del inner, child, _
    (middle,) = embedded.child_graph.nodes()
    assert both.held(call)
    middle.child_graph.nodes().pop().destroy()
    assert both.released(call)


def test_a_partial_update_keeps_the_other_owner(both):
    g, source = both.GraphDefinition(), both.pinned()
    to, start = int(both.out.handle), int(source.handle)
    written, (read, node) = watched(lambda a: watched(lambda b: g.memcpy(to, start, 4, dst_owner=a, src_owner=b)))
    node.update(dst=both.out)
    assert both.released(written) and both.held(read)


def test_a_graph_outlives_changes_to_its_definition(both):
    g = both.GraphDefinition()
    old, node = watched(g.callback)
    graph = g.instantiate()
    new, _ = watched(node.update)
    assert both.held(old)
    del g, node
    assert both.released(new) and both.held(old)
    del graph
    assert both.released(old)


def test_a_whole_update_releases_the_old_owners_once_launches_are_over(both):
    g, other = both.GraphDefinition(), both.GraphDefinition()
    old, node = watched(g.callback)
    new, _ = watched(other.callback)
    graph = g.instantiate()
    single, _ = watched(graph[node].update)
    both.run(graph)
    with stalled(both):
        graph.launch(both.stream)
        graph.update(other)
        del g, other, node
        assert both.held(single)
    both.run(graph)
    assert both.released(old, single) and both.held(new)


def test_a_launch_in_flight_outlasts_its_graph(both):
    builder = both.building()
    call, _ = watched(builder.callback)
    graph = builder.end_building().complete()
    both.run(graph)
    with stalled(both):
        graph.launch(both.stream)
        del builder, graph
        assert both.held(call)
    assert both.released(call)


def test_updating_one_node_again_and_again_does_not_pile_up(ours):
    g = ours.GraphDefinition()
    node = g.callback(print)
    graph, calls = g.instantiate(), []
    for _ in range(100):
        calls.append(watched(graph[node].update)[0])
        ours.run(graph)
    assert ours.released(*calls[:80]) and ours.held(calls[-1])


def test_captured_work_keeps_its_buffers(ours):
    resource = Counting(ours)
    with ours.capture() as builder:
        first, second = resource.allocate(), resource.allocate()
        first.fill(7, stream=builder)
        second.copy_from(first, stream=builder)
        ours.out.copy_from(second, stream=builder)
        with builder.if_then(builder.create_condition(1)):
            ours.add[1, 1](resource.allocate(), 1)
    graph, buffers = builder.complete(), resource.watch()
    del builder, first, second
    assert len(buffers) == 3 and ours.held(*buffers) and ours.run(graph) == b"\7" * 16
    del graph
    assert ours.released(*buffers)


def test_a_captured_node_releases_its_own(ours):
    resource = Counting(ours)
    with ours.capture() as builder:
        for blocks in (1, 2):
            ours.add[blocks, 1](resource.allocate(), 1)
    first, second = resource.watch()
    node = min(builder.graph_definition.nodes(), key=lambda node: node.grid)
    node.update(config=ours.core.LaunchConfig(grid=5, block=1))
    assert node.kernel == ours.add and ours.held(first)
    node.destroy()
    assert ours.released(first) and ours.held(second)


def test_a_captured_launch_keeps_an_array(ours):
    class Array:
        __cuda_array_interface__ = property(
            lambda _: {"shape": (4,), "typestr": "<i4", "data": (int(ours.out.handle), False), "version": 3}
        )

    with ours.capture() as builder:
        array, _ = watched(lambda thing: ours.add[1, 1](thing, 1), Array())
    assert ours.held(array)
    builder.close()
    assert ours.released(array)


@pytest.mark.gpu
def test_a_captured_launch_keeps_a_tensor_from_being_handed_out_again(ours):
    torch = pytest.importorskip("torch")
    total = torch.zeros(4, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    with ours.capture() as builder:
        ours.add[1, 1](total, 5)
    graph, tensor = builder.complete(), weakref.ref(total)
    del total, builder
    other = torch.zeros(4, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    ours.run(graph)
    assert (tensor()[0].item(), other[0].item()) == (5, 0)
    graph.close()
    assert ours.released(tensor)


def test_a_closed_buffer_stays_until_the_graph_no_longer_uses_it(ours):
    resource = Counting(ours)
    buffer = resource.allocate()
    with ours.capture() as builder:
        ours.add[1, 1](buffer, 1)
    graph = builder.complete()
    buffer.close()
    ours.run(graph)
    assert len(resource.live) == 1
    with ours.capture() as builder:
        ours.add[1, 1](ours.out, 1)
    graph.update(builder)
    ours.run(graph)
    ours.stream.device.sync()
    deadline = time.monotonic() + 10
    while resource.live and time.monotonic() < deadline:
        ours.stream.sync()
    assert not resource.live


def test_a_copy_node_keeps_its_memory_even_past_close(both):
    g, source = both.GraphDefinition(), both.gpu.allocate(16, stream=both.stream)
    g.memset(source, 8, 16).memcpy(both.out, source, 16)
    source.close()
    both.gpu.allocate(16, stream=both.stream).fill(1, stream=both.stream)
    assert both.run(g) == b"\x08" * 16


def test_finalizers_run_on_a_thread_of_the_programs(ours):
    threads = []
    main = threading.get_ident()

    def work():
        # On its way into join(), the main thread could still take the call.
        while sys._current_frames()[main].f_code.co_name not in ("join", "_wait_for_tstate_lock"):
            time.sleep(0.001)
        time.sleep(0.05)
        g = ours.GraphDefinition()
        call, _ = watched(g.callback)
        weakref.finalize(call(), lambda: threads.append(threading.current_thread()))
        del g, _
        # The main thread is in join(), where it takes no pending calls.
        while not ours.released(call, seconds=0):
            ours.stream.sync()

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(10)
    assert threads == [worker]


def test_exit_is_quiet_with_graphs_in_every_state():
    code = """
        from cupola.core import Device
        from cupola.core.graph import GraphDefinition
        stream, g = Device().create_stream(), GraphDefinition()
        g.callback(lambda: g)
        graph = g.instantiate()
        graph.launch(stream)
        builder = Device().create_graph_builder().__enter__()
        body = builder.if_then(builder.create_condition()).begin_building()
        """
    assert run_python(code=code).stderr == ""
