#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cupola/launch/argument.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola {

class GraphNode;
struct GraphState;
struct GraphTree;
struct NodeParams;
struct NodeState;

/// A value in a graph that picks a branch or keeps a loop going. Pass it to a kernel, which sets it with
/// `cudaGraphSetConditional`.
struct GraphCondition {
  std::uint64_t handle;

  friend bool operator==(const GraphCondition&, const GraphCondition&) = default;
};

/// The driver's CUgraphNodeType, with the same values.
enum class NodeType {
  kernel,
  memcpy,
  memset,
  callback,
  child,
  empty,
  event_wait,
  event_record,
  semaphore_signal,
  semaphore_wait,
  allocation,
  free,
  batch_memory_operation,
  conditional,
};

/// Work and the order among it, which a Graph is made from. It keeps alive all that its nodes use. Copies share one
/// definition, and threads may share it.
class GraphDefinition {
 public:
  /// An empty one. Each node runs on the GPU that is current when it is added.
  GraphDefinition();
  /// An empty one whose nodes run on `device`.
  explicit GraphDefinition(const Device& device);
  /// For the library's own use.
  GraphDefinition(std::shared_ptr<GraphTree> tree, std::shared_ptr<GraphState> state) noexcept
      : tree_(std::move(tree)), state_(std::move(state)) {}

  /// Adds a node, described by one of the structs in work.hpp, that runs once the nodes in `after` are done.
  GraphNode add(const NodeParams& params, std::span<const GraphNode> after = {}) const;
  /// The point before all nodes: what is added with its `then` depends on nothing.
  GraphNode entry() const;
  /// With `default_value`, each launch starts by setting the condition to it.
  GraphCondition create_condition(std::optional<unsigned> default_value = std::nullopt) const;
  /// A copy that can be changed apart. The driver copies no graph with conditional, allocation or free nodes.
  GraphDefinition clone() const;

  /// Its own nodes, without those in the bodies of child and conditional nodes.
  std::vector<GraphNode> nodes() const;
  /// Pairs of a node and one that waits for it.
  std::vector<std::pair<GraphNode, GraphNode>> edges() const;

  /// A picture in Graphviz's DOT language, with kernels named as in their source.
  std::string to_dot() const;
  /// Writes the driver's own DOT file. `flags` are CUgraphDebugDot_flags.
  void debug_dot_print(const std::filesystem::path& path, unsigned flags = 0) const;

  /// False for the body of a node that was destroyed or replaced, and after a failed capture.
  bool is_valid() const noexcept;
  /// Null once it is not valid. From the first call on, copies that the driver makes of it keep alive what it uses.
  CUgraph handle() const;
  /// The number that the driver gives it in DOT files. It needs CUDA 13.1.
  unsigned driver_id() const;
  /// The handle as a number, only to be shown.
  std::uintptr_t address() const noexcept;
  /// The same for all copies, and never reused while one exists.
  std::uintptr_t id() const noexcept { return reinterpret_cast<std::uintptr_t>(state_.get()); }

  /// Copies are equal; a clone is not.
  friend bool operator==(const GraphDefinition& a, const GraphDefinition& b) noexcept { return a.state_ == b.state_; }

 private:
  friend class GraphAccess;

  std::shared_ptr<GraphTree> tree_;
  std::shared_ptr<GraphState> state_;
};

/// One step of a GraphDefinition, which it keeps alive.
class GraphNode {
 public:
  /// For the library's own use. `GraphDefinition::add` makes nodes.
  GraphNode(GraphDefinition graph, std::shared_ptr<NodeState> state) noexcept
      : graph_(std::move(graph)), state_(std::move(state)) {}

  /// Adds a node that runs after this one.
  GraphNode then(const NodeParams& params) const;

  /// What it does. A destroyed node still gives its numbers, but owns nothing.
  NodeParams params() const;
  /// Replaces what it does with work of the same type. Graphs made earlier do not change.
  void update(const NodeParams& params) const;
  /// Removes it with its edges, and lets go of what it used. Doing so again does nothing.
  void destroy() const;

  /// The nodes that it waits for.
  std::vector<GraphNode> predecessors() const;
  /// The nodes that wait for it.
  std::vector<GraphNode> successors() const;
  /// How a node's edges change. Edges that exist are not added again, and absent ones are not removed.
  enum class Edit { add, remove, replace };
  /// Changes which nodes it waits for. They must be in the same graph.
  void edit_predecessors(Edit edit, std::span<const GraphNode> nodes) const;
  /// Changes which nodes wait for it. They must be in the same graph.
  void edit_successors(Edit edit, std::span<const GraphNode> nodes) const;

  /// The branches of a conditional node, or a child node's own copy of its graph.
  std::vector<GraphDefinition> bodies() const;

  /// The kind of work, which no update can change.
  NodeType type() const noexcept;
  /// Such as "kernel saxpy<float>".
  std::string describe() const;
  /// The definition or body that it is in.
  const GraphDefinition& graph() const noexcept { return graph_; }
  /// False once it, or the graph that it is in, has been destroyed.
  bool is_valid() const noexcept;
  /// Null for the entry, and once it is not valid.
  CUgraphNode handle() const noexcept;
  /// The driver's number for it within its graph. It needs CUDA 13.1.
  unsigned local_id() const;
  /// The number that profilers know it by. It needs CUDA 13.1.
  std::uint64_t tools_id() const;
  /// The same for all copies, and never reused while one exists.
  std::uintptr_t id() const noexcept { return reinterpret_cast<std::uintptr_t>(state_.get()); }

  /// Equal where both stand for one node, however they were got.
  friend bool operator==(const GraphNode& a, const GraphNode& b) noexcept { return a.state_ == b.state_; }

 private:
  friend class GraphAccess;

  GraphDefinition graph_;
  std::shared_ptr<NodeState> state_;
};

/// For a `cudaGraphConditionalHandle` parameter.
inline Argument to_argument(const GraphCondition& condition) noexcept { return to_argument(condition.handle); }

}  // namespace cupola
