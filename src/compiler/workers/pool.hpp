#pragma once

// NVIDIA's compilers cannot be interrupted, take one compile at a time, and can crash. So they run in worker processes.

#include "compiler/workers/tool_call.hpp"

namespace cupola::compiler {

/// Runs the call in a worker, or in this process where none can be started. Throws Error if the tool crashes.
/// Call it in a ToolScope with no other lock held, since it pauses that scope and hears Ctrl-C.
ToolResult call_tool(const ToolCall& call);

/// Runs the call in this process, in a ToolScope.
ToolResult call_tool_here(const ToolCall& call);

/// How many tools may run at once, by the CPUs and the memory that are free to this process.
int worker_limit();

}  // namespace cupola::compiler
