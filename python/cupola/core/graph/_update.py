"""What an update of a whole graph can come to."""

from enum import IntEnum, StrEnum

from cupola._core import CUDAError, GraphNode


class GraphUpdateOutcome(StrEnum):
    """What `Graph.update_or_instantiate` did."""

    UPDATED = "updated"
    REINSTANTIATED = "reinstantiated"


class GraphUpdateReason(IntEnum):
    """Why the driver refused an update. The values are its CUgraphExecUpdateResult; a newer one reads as UNKNOWN."""

    UNKNOWN = -1
    ERROR = 1
    TOPOLOGY_CHANGED = 2
    NODE_TYPE_CHANGED = 3
    FUNCTION_CHANGED = 4
    PARAMETERS_CHANGED = 5
    NOT_SUPPORTED = 6
    UNSUPPORTED_FUNCTION_CHANGE = 7
    ATTRIBUTES_CHANGED = 8

    @classmethod
    def _missing_(cls, value: object) -> "GraphUpdateReason | None":
        return cls.UNKNOWN if isinstance(value, int) else None


class GraphUpdateError(CUDAError):
    """A Graph cannot be updated in place. It is unchanged, and still runs.

    `difference` is the first thing that differs. `node` is the node of the new graph that the driver names, and
    `from_node` the start of an edge at fault. Either may be None, as both are after pickling.
    """

    reason: GraphUpdateReason = GraphUpdateReason.UNKNOWN
    difference: str = ""
    node: GraphNode | None = None
    from_node: GraphNode | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return (
            type(self),
            self.args,
            {name: value for name, value in vars(self).items() if name not in ("node", "from_node")},
        )


# Pickles and tracebacks name the public module.
for _class in (GraphUpdateOutcome, GraphUpdateReason, GraphUpdateError):
    _class.__module__ = "cupola.core.graph"
