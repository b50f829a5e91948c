#pragma once

#include "graph/replay/step.hpp"

namespace cupola::replay {

/// A recording's steps as a chain of nodes, for one stream. The launches of one executable graph follow one another, so
/// streams that shared it would wait for each other.
class Executable {
 public:
  /// Makes no graph yet.
  explicit Executable(const StreamRef& stream);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  bool is_for(const StreamRef& stream) const;
  /// Builds the graph, or changes the nodes that differ from the last call's, and launches it. Returns false, with
  /// nothing launched, once the driver has refused a node or a change. The stream's context must be current.
  bool launch(std::span<Step> steps, std::span<const Value> values, std::span<const Argument> arguments);

 private:
  bool build(std::span<Step> steps);

  StreamRef stream_;
  Context context_;
  const void* thread_;
  CUgraph graph_ = nullptr;
  CUgraphExec exec_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  /// What the nodes have now.
  std::vector<Value> values_;
  bool is_refused_ = false;
};

}  // namespace cupola::replay
