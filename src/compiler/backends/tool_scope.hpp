#pragma once

#include "cupola/support/host.hpp"
#include "support/variables.hpp"

namespace cupola::compiler {

/// Marks a scope that runs one of NVIDIA's compilers or linkers. It is Blocking, and a fork waits until it ends: the
/// child would otherwise inherit locks that the tool holds, and hang at its own first compile. Scopes may nest.
/// Nothing in one may warn or check for an interrupt: those need the GIL, which a thread that forks holds.
class ToolScope {
 public:
  ToolScope();
  ~ToolScope();
  ToolScope(const ToolScope&) = delete;
  ToolScope& operator=(const ToolScope&) = delete;

 private:
  VariableSnapshot variables_;
  Blocking blocking_;
};

/// Whether the exit of the process is waiting for the tools.
bool tools_must_stop() noexcept;

}  // namespace cupola::compiler
