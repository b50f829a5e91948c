#pragma once

#include "cupola/graph/definition.hpp"
#include "cupola/support/error.hpp"

namespace cupola {

/// Why the driver refused an update: its CUgraphExecUpdateResult. A newer driver may give other values.
enum class GraphUpdateReason : int {
  success,
  error,
  topology_changed,
  node_type_changed,
  function_changed,
  parameters_changed,
  not_supported,
  unsupported_function_change,
  attributes_changed,
};

/// A Graph cannot be updated in place from a definition. It is unchanged, and still runs.
class GraphUpdateError : public CudaError {
 public:
  /// Reads as "Graph update failed: <the reason in words> (<the driver's name for it>): <difference>".
  GraphUpdateError(GraphUpdateReason reason, std::string difference, std::optional<GraphNode> node = std::nullopt,
                   std::optional<GraphNode> from_node = std::nullopt);

  /// The driver's own verdict. `difference` is usually more telling.
  GraphUpdateReason reason() const noexcept { return reason_; }
  /// The first thing that differs, or "" where nothing was found.
  const std::string& difference() const noexcept { return difference_; }
  /// The node of the new definition that the driver names, if it names one.
  const std::optional<GraphNode>& node() const noexcept { return node_; }
  /// Where an edge is at fault, the node that it comes from.
  const std::optional<GraphNode>& from_node() const noexcept { return from_node_; }

 private:
  GraphUpdateReason reason_;
  std::string difference_;
  std::optional<GraphNode> node_;
  std::optional<GraphNode> from_node_;
};

}  // namespace cupola
