#pragma once

#include "graph/state.hpp"

namespace cupola {

struct GraphSummary;

/// What can be said of a node once it is gone.
struct NodeSummary {
  /// Without its edges and bodies.
  static NodeSummary of(const GraphNode& node);

  /// "kernel saxpy<float>".
  std::string label() const;
  /// "grid (4, 1, 1), block (256, 1, 1)".
  std::string details() const;

  /// Only to be compared.
  CUgraphNode handle = nullptr;
  NodeType type = NodeType::empty;
  /// A kernel's, or the keyword of a conditional.
  std::string name;
  LaunchConfig config;
  int priority = 0;
  /// Of a copy, memset or allocation.
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  /// Positions of the nodes that it waits for, in the driver's order.
  std::vector<std::size_t> after;
  std::vector<GraphSummary> bodies;
};

/// A graph as plain data, to draw or to compare.
struct GraphSummary {
  static GraphSummary of(const GraphDefinition& graph);

  std::vector<NodeSummary> nodes;
};

/// The shape that a definition had when a Graph was made from it. The driver cannot tell, and reading it at once would
/// slow every update, so the definition is held instead, until it is asked for or is about to change.
class Snapshot {
 public:
  /// The definition must be locked.
  static std::shared_ptr<Snapshot> of(const GraphDefinition& graph);

  /// Null where a failed capture destroyed the definition first.
  std::shared_ptr<const GraphSummary> summary();

 private:
  std::mutex mutex_;
  std::optional<GraphDefinition> graph_;
  std::shared_ptr<const GraphSummary> summary_;
};

/// In Graphviz's DOT language.
std::string draw(const GraphSummary& graph);

/// The first thing that keeps `fresh` from updating `old`, or "". `error_node` is the node that the driver names, if
/// any.
std::string first_difference(const GraphSummary& old, const GraphSummary& fresh, CUgraphNode error_node);

}  // namespace cupola
