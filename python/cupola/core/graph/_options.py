"""The options of graphs."""

from dataclasses import dataclass, fields

from cupola._core import Stream


@dataclass
class GraphCompleteOptions:
    """How to make an executable graph.

    With `auto_free_on_launch` each launch first frees what the one before allocated and left. `upload_stream` uploads
    the graph at once. `device_launch` lets kernels launch it, and rules out `auto_free_on_launch`. With
    `use_node_priority` kernels run at the priority of the stream that they were captured in.
    """

    auto_free_on_launch: bool = False
    upload_stream: Stream | None = None
    device_launch: bool = False
    use_node_priority: bool = False


@dataclass
class GraphDebugPrintOptions:
    """What the driver's DOT file shows. `verbose` turns everything on."""

    # In the order of the driver's flags.
    verbose: bool = False
    runtime_types: bool = False
    kernel_node_params: bool = False
    memcpy_node_params: bool = False
    memset_node_params: bool = False
    host_node_params: bool = False
    event_node_params: bool = False
    ext_semas_signal_node_params: bool = False
    ext_semas_wait_node_params: bool = False
    kernel_node_attributes: bool = False
    handles: bool = False
    mem_alloc_node_params: bool = False
    mem_free_node_params: bool = False
    batch_mem_op_node_params: bool = False
    extra_topo_info: bool = False
    conditional_node_params: bool = False

    def _to_flags(self) -> int:
        return sum(1 << bit for bit, field in enumerate(fields(GraphDebugPrintOptions)) if getattr(self, field.name))
