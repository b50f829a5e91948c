"""Graphs: work that is recorded once and launched many times."""

from cupola._core import AllocNode as AllocNode
from cupola._core import ChildGraphNode as ChildGraphNode
from cupola._core import ConditionalNode as ConditionalNode
from cupola._core import EmptyNode as EmptyNode
from cupola._core import EventRecordNode as EventRecordNode
from cupola._core import EventWaitNode as EventWaitNode
from cupola._core import ExecutableChildGraphNode as ExecutableChildGraphNode
from cupola._core import ExecutableEventRecordNode as ExecutableEventRecordNode
from cupola._core import ExecutableEventWaitNode as ExecutableEventWaitNode
from cupola._core import ExecutableGraphNode as ExecutableGraphNode
from cupola._core import ExecutableHostCallbackNode as ExecutableHostCallbackNode
from cupola._core import ExecutableKernelNode as ExecutableKernelNode
from cupola._core import ExecutableMemcpyNode as ExecutableMemcpyNode
from cupola._core import ExecutableMemsetNode as ExecutableMemsetNode
from cupola._core import FreeNode as FreeNode
from cupola._core import Graph as Graph
from cupola._core import GraphBuilder as GraphBuilder
from cupola._core import GraphCondition as GraphCondition
from cupola._core import GraphDefinition as GraphDefinition
from cupola._core import GraphInstantiationError as GraphInstantiationError
from cupola._core import GraphNode as GraphNode
from cupola._core import HostCallbackNode as HostCallbackNode
from cupola._core import IfElseNode as IfElseNode
from cupola._core import IfNode as IfNode
from cupola._core import KernelNode as KernelNode
from cupola._core import MemcpyNode as MemcpyNode
from cupola._core import MemsetNode as MemsetNode
from cupola._core import SwitchNode as SwitchNode
from cupola._core import WhileNode as WhileNode
from cupola._core import capture as capture
from cupola._lazy import export as _export
from cupola.core.graph._options import GraphCompleteOptions as GraphCompleteOptions
from cupola.core.graph._options import GraphDebugPrintOptions as GraphDebugPrintOptions
from cupola.core.graph._update import GraphUpdateError as GraphUpdateError
from cupola.core.graph._update import GraphUpdateOutcome as GraphUpdateOutcome
from cupola.core.graph._update import GraphUpdateReason as GraphUpdateReason

_export(globals(), {})
