#pragma once

#include "cupola/support/host.hpp"
#include "support/variables.hpp"

namespace cupola::compiler {

/// Marks a scope that holds the compiler's locks, or runs one of NVIDIA's tools in this process. It is Blocking, and a
/// fork waits until it ends: the child would otherwise inherit those locks, and hang at its first compile. Scopes may
/// nest. Nothing in one may warn or check for an interrupt: those need the GIL, which a thread that forks holds.
class ToolScope {
 public:
  /// Suspends this thread's scopes while it waits for another process. It must hold no lock.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    int depth_;
  };

  ToolScope();
  ~ToolScope();
  ToolScope(const ToolScope&) = delete;
  ToolScope& operator=(const ToolScope&) = delete;

 private:
  VariableSnapshot variables_;
  Blocking blocking_;
};

}  // namespace cupola::compiler
