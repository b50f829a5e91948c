"""What a failed update says, and the call that gets past one."""

import pickle

import pytest

from cupola.core import CUDAError
from cupola.core.graph import GraphDefinition, GraphUpdateError, GraphUpdateOutcome, GraphUpdateReason
from harness import FAKE_DRIVER, run_python


def chain(s, *kernels):
    """Fills `out` with ones, then runs kernels."""
    g = s.GraphDefinition()
    nodes = [g.memset(s.out, 1, 16)]
    for kernel in kernels:
        nodes.append(nodes[-1].launch(s.one, kernel, *([s.pinned(), 1] if kernel == s.add else [])))
    return g, *nodes


def refusal(s, old, new):
    graph = old.instantiate()
    with pytest.raises(GraphUpdateError) as caught:
        graph.update(new)
    assert s.run(graph) == b"\1" * 16
    return caught.value


def test_both_packages_use_one_form(both):
    graph = chain(both)[0].instantiate()
    with pytest.raises(
        Exception, match=r"^Graph update failed: .+ \(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED\)"
    ) as e:
        graph.update(chain(both, both.idle)[0])
    assert "CUDAError" in [base.__name__ for base in e.type.__mro__]


def test_a_count_that_differs(ours):
    error = refusal(ours, chain(ours, ours.idle)[0], chain(ours, ours.idle, ours.add)[0])
    assert str(error) == (
        "Graph update failed: the topology changed (CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED): "
        "2 nodes against 3 in the new graph, which adds node 2 (kernel add)"
    )
    assert (error.reason, error.node, error.code) == (GraphUpdateReason.TOPOLOGY_CHANGED, None, 910)


def test_a_type_that_differs(ours):
    new, first = chain(ours)
    second = first.memset(ours.out, 2, 4)
    error = refusal(ours, chain(ours, ours.idle)[0], new)
    assert (error.reason, error.node) == (GraphUpdateReason.NODE_TYPE_CHANGED, second)
    assert error.difference == "node 1 (kernel idle) was a kernel node and became a memset"


def test_an_edge_that_differs(ours):
    old, *_, last = chain(ours, ours.idle, ours.add, ours.idle)
    new, first, second, *_, last = chain(ours, ours.idle, ours.add, ours.idle)
    last.pred.add(second)
    error = refusal(ours, old, new)
    assert error.difference == "the new graph adds an edge from node 1 (kernel idle) to node 3 (kernel idle)"
    assert error.reason == GraphUpdateReason.TOPOLOGY_CHANGED and error.node in new.nodes() - {first}


def test_parameters_that_differ(ours):
    new = GraphDefinition()
    new.memset(ours.out, 2, 4, 2, 8)
    assert refusal(ours, chain(ours)[0], new).difference == (
        "node 0 was a memset with 16 bytes and is now a memset with 2 rows of 4 bytes"
    )


def test_the_difference_is_from_the_definition_as_it_was(ours):
    g, _, last = chain(ours, ours.idle)
    graph = g.instantiate()
    last.destroy()
    with pytest.raises(
        GraphUpdateError, match=r"2 nodes against 1 in the new graph, which lacks node 1 \(kernel idle\)"
    ):
        graph.update(g)


def test_one_call_updates_or_instantiates(ours):
    def filling(*values):
        with ours.capture() as builder:
            for position, value in enumerate(values):
                ours.out[position : position + 1].fill(value, stream=builder)
        return builder

    graph = filling(1).complete()
    handle = int(graph.handle)
    assert graph.update_or_instantiate(filling(2)) is GraphUpdateOutcome.UPDATED
    assert (int(graph.handle), ours.run(graph)[:2]) == (handle, b"\2\0")
    assert graph.update_or_instantiate(filling(3, 4)) == "reinstantiated"
    assert ours.run(graph)[:2] == b"\3\4"


def test_a_definition_that_allows_one_instance_is_instantiated_again(ours):
    g = GraphDefinition()
    branch = g.if_then(g.create_condition(1))
    branch.then.memset(ours.out, 1, 2)
    graph = g.instantiate()
    branch.memset(ours.out, 2, 1)
    assert (graph.update_or_instantiate(g), ours.run(graph)[:2]) == ("reinstantiated", b"\2\1")


@pytest.mark.parametrize("number", [*range(1, 9), 42])
def test_every_reason_survives_pickling(ours, fake, number):
    g, node = chain(ours)
    fake.library.fake_refuse_update(number)
    error = refusal(ours, g, g)
    reason = GraphUpdateReason(number)
    name = {1: "ERROR", 42: "RESULT_42"}.get(number, f"ERROR_{reason.name}")
    assert str(error).endswith(f" (CU_GRAPH_EXEC_UPDATE_{name}): the driver names node 0 (memset)")
    assert (reason is GraphUpdateReason.UNKNOWN) == (number == 42) and error.node is node
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(copy, CUDAError)
    assert (str(copy), copy.reason, copy.difference, copy.code, copy.node) == (
        str(error),
        reason,
        error.difference,
        910,
        None,
    )


@pytest.mark.fake
def test_the_words_need_no_docstrings():
    code = f"""
        import ctypes
        from cupola.core.graph import GraphDefinition, GraphUpdateError
        g = GraphDefinition()
        for number in [*range(1, 9), 42]:
            ctypes.CDLL({str(FAKE_DRIVER)!r}).fake_refuse_update(number)
            try:
                g.instantiate().update(g)
            except GraphUpdateError as error:
                print(str(error).partition(" (")[0])
        """
    lines = run_python(code=code, env={"PYTHONOPTIMIZE": 2}).stdout.splitlines()
    assert len(set(lines)) == 9 and lines[1] == "Graph update failed: the topology changed"
