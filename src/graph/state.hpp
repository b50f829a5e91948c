#pragma once

#include <mutex>

#include "cupola/graph/work.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/host.hpp"
#include "graph/node_resources.hpp"

namespace cupola {

class Snapshot;

struct NodeState {
  /// Null for a graph's entry.
  CUgraphNode handle = nullptr;
  NodeType type = NodeType::empty;
  std::atomic<bool> destroyed{false};
  /// Where it runs, if Cupola added it.
  std::optional<Context> context;
  std::vector<std::shared_ptr<GraphState>> bodies;
  /// What the driver cannot be asked for: before CUDA 13.2 a conditional's parameters, and a destroyed node's.
  std::unique_ptr<NodeParams> saved_params;
};

/// One CUgraph: a whole definition, or the body of a node.
struct GraphState {
  explicit GraphState(CUgraph handle) : handle(handle) {}

  /// Notes that the driver has destroyed it, with all that is inside.
  void invalidate();
  /// Calls `visit` for it and for each known graph inside.
  void for_each(const std::function<void(GraphState&)>& visit);
  /// What its nodes use, at any depth.
  UsesByNode all_uses();

  CUgraph handle;
  std::atomic<bool> valid{true};
  NodeResources resources;
  /// Captured nodes are entered when they are first asked for.
  std::unordered_map<CUgraphNode, std::shared_ptr<NodeState>> nodes;
  /// The nodes that have bodies.
  std::unordered_map<CUgraphNode, NodeState*> parents;
  std::shared_ptr<NodeState> entry;
};

/// A definition with all the graphs inside it. The driver does not lock graphs, even for reading, so this does.
struct GraphTree {
  /// Makes one that is never destroyed within a host callback.
  static std::shared_ptr<GraphTree> create(CUgraph handle, std::optional<Context> context);

  GraphTree(CUgraph handle, std::optional<Context> context);
  GraphTree(const GraphTree&) = delete;
  GraphTree& operator=(const GraphTree&) = delete;
  ~GraphTree();

  /// Where new nodes run.
  Context target() const;
  /// To be called ahead of any change: executable graphs made from it take their snapshots now.
  void will_change();
  /// Has the driver own what `graph` and the graphs inside use, if a handle of this tree has been given out.
  void attach_if_exposed(GraphState& graph) const;
  /// Gives up a graph that the driver still has.
  void discard();

  std::recursive_mutex mutex;
  std::shared_ptr<GraphState> root;
  /// The CUgraph to destroy. A capture keeps it until it ends.
  CUgraph owned = nullptr;
  /// The driver frees a body whose capture failed, and then crashes if the graph around it is destroyed.
  bool must_leak = false;
  /// A CUgraph of the tree has been given out.
  bool exposed = false;
  std::optional<Context> context;
  std::atomic<int> open_captures{0};
  std::vector<std::weak_ptr<Snapshot>> snapshots;
};

/// Runs `release_queued` as a scope ends, and holds it back until then. Make it before taking a lock.
class ReleaseOnExit {
 public:
  ReleaseOnExit() noexcept : no_release_(std::in_place) {}
  ReleaseOnExit(const ReleaseOnExit&) = delete;
  ReleaseOnExit& operator=(const ReleaseOnExit&) = delete;
  ~ReleaseOnExit() {
    no_release_.reset();
    release_queued();
  }

 private:
  std::optional<NoRelease> no_release_;
};

/// Sole use of a definition for a scope, and of the one that `params` embeds. The driver may wait for a host callback
/// in any of its calls, hence Blocking.
class GraphAccess {
 public:
  explicit GraphAccess(const GraphDefinition& graph, const NodeParams* params = nullptr);

  GraphTree& tree() const noexcept { return *graph_.tree_; }
  /// Throws unless the graph is valid.
  GraphState& state() const;
  /// Throws unless the node is valid, of this graph, and not the entry.
  NodeState& state(const GraphNode& node) const;
  /// The same, for use as a whole: throws while it is being captured.
  GraphState& finished() const;
  /// Throws if `params` would embed a part of this same tree.
  void check_independent(const NodeParams& params) const;

  /// Keeps alive what a node uses.
  void keep(CUgraphNode node, std::vector<Use> uses) const;

  GraphNode wrap(CUgraphNode handle) const;
  GraphDefinition wrap(std::shared_ptr<GraphState> body) const { return {graph_.tree_, std::move(body)}; }
  /// Adds a node after the driver's nodes in `after`, whose edges `data` describes if it is not null.
  GraphNode add(const NodeParams& params, std::span<const CUgraphNode> after, const CUgraphEdgeData* data) const;

  static GraphTree& tree_of(const GraphDefinition& graph) noexcept { return *graph.tree_; }
  static NodeState& state_of(const GraphNode& node) noexcept { return *node.state_; }

 private:
  // Copied first: once the GIL is released, another thread may drop the caller's.
  GraphDefinition graph_;
  ReleaseOnExit release_;
  Blocking blocking_;
  std::unique_lock<std::recursive_mutex> lock_;
  std::unique_lock<std::recursive_mutex> child_lock_;
};

/// The state of `clone`, which the driver has just copied from `source`.
std::shared_ptr<GraphState> adopt_clone(GraphState& source, CUgraph clone);

std::vector<CUgraphNode> list_nodes(CUgraph graph);
NodeType type_of(CUgraphNode node);

/// The edges of a graph or a node, in the driver's order.
struct Edges {
  static Edges of(CUgraph graph);
  static Edges into(CUgraphNode node);
  static Edges out_of(CUgraphNode node);

  void add(CUgraphNode start, CUgraphNode end, CUgraphEdgeData kind = {});

  std::vector<CUgraphNode> from;
  std::vector<CUgraphNode> to;
  std::vector<CUgraphEdgeData> data;
};

}  // namespace cupola
