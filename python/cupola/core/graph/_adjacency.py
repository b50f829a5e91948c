"""A node's edges as a set."""

from collections.abc import Iterable, Iterator, MutableSet
from collections.abc import Set as AbstractSet
from typing import Any, Self

from cupola._core import GraphNode


class AdjacencySetProxy(MutableSet[GraphNode]):
    """The predecessors or successors of a node. It reads from the graph, and its changes go to the graph."""

    __slots__ = ("_forward", "_node")

    def __init__(self, node: GraphNode, is_fwd: bool) -> None:
        self._node = node
        self._forward = is_fwd

    @classmethod
    def _from_iterable(cls, nodes: Iterable[Any]) -> set[Any]:
        return set(nodes)

    def __contains__(self, value: object) -> bool:
        # Asked from the other end, since comparing sets asks this of every node around a hub.
        return isinstance(value, GraphNode) and self._node in value._neighbours(not self._forward)

    def __iter__(self) -> Iterator[GraphNode]:
        return iter(self._node._neighbours(self._forward))

    def __len__(self) -> int:
        return len(self._node._neighbours(self._forward))

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self)) + "}"

    def add(self, value: GraphNode) -> None:
        """Add an edge, unless it is there."""
        self._node._link(self._forward, [value])

    def discard(self, value: GraphNode) -> None:
        """Remove an edge, if it is there."""
        self._node._unlink(self._forward, [value])

    def clear(self) -> None:
        """Remove all these edges."""
        self._node._unlink(self._forward, self)

    def update(self, *others: GraphNode | Iterable[GraphNode]) -> None:
        """Add an edge for each node, given singly or in iterables. If one is refused, none is added."""
        groups = [[other] if isinstance(other, GraphNode) else other for other in others]
        self._node._link(self._forward, [node for group in groups for node in group])

    def __ior__(self, nodes: AbstractSet[Any]) -> Self:  # type: ignore[misc]
        self.update(nodes)
        return self

    def __isub__(self, nodes: AbstractSet[Any]) -> Self:
        self._node._unlink(self._forward, [node for node in nodes if isinstance(node, GraphNode)])
        return self
