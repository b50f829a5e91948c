#pragma once

#include <map>
#include <span>
#include <vector>

#include "driver/launch/launch.hpp"
#include "driver/memory/graph_memory.hpp"
#include "driver/runtime/event.hpp"

namespace cupola::emulator::driver {

/// A counted reference to a user object. The last one to go queues its destructor.
using Reference = std::shared_ptr<void>;

struct Condition : Object {
  std::atomic<unsigned> value = 0;
  /// What each launch starts with, if anything.
  std::optional<unsigned> initial;
};

/// What a node does. Its parameters point only to what it holds.
struct Work {
  CUgraphNodeParams params{};
  std::vector<CUlaunchAttribute> attributes;
  /// Of a kernel, a copy, a fill or a host function.
  Task task;
  std::shared_ptr<Event> event;
  std::shared_ptr<GraphMemory> memory;
  std::shared_ptr<Condition> condition;
  std::shared_ptr<const void> storage;
};

/// For a graph, or an instance of one.
inline unsigned next_graph_id() {
  static unsigned last = 0;
  return ++last;
}

struct Node : Object {
  unsigned local_id = 0;
  CUgraph graph = nullptr;
  Work work;
  /// A child graph, or the branches of a conditional.
  std::vector<CUgraph> bodies;
  std::vector<CUgraphNode> before;
  std::vector<CUgraphNode> after;
};

struct Graph : Object {
  const unsigned id = next_graph_id();
  unsigned nodes_made = 0;
  /// Handles only grow, so this is the order of creation.
  std::map<CUgraphNode, Node*> nodes;
  std::multimap<CUuserObject, Reference> references;
  /// For a clone, by the original node.
  std::map<CUgraphNode, CUgraphNode> clones;
  CUgraph parent = nullptr;
  bool has_memory_nodes = false;
  std::weak_ptr<void> instance;
};

CUgraph create_graph(CUgraph parent = nullptr);
void destroy_graph(CUgraph handle);
/// Whether it has conditional, allocation or free nodes, which rule out clones and second instances.
bool is_unique(CUgraph graph);
bool is_being_captured(CUgraph graph);

/// Checks the parameters, and copies what they point to.
Work make_work(const CUgraphNodeParams& params, std::span<const CUlaunchAttribute> attributes = {});
/// It fills in the members of `params` that are results.
CUgraphNode add_node(CUgraph graph, const CUgraphNode* before, std::size_t count, CUgraphNodeParams& params,
                     std::span<const CUlaunchAttribute> attributes = {});
void set_node_params(CUgraphNode node, const CUgraphNodeParams& params);
void set_exec_node_params(CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams& params);
/// Fails unless all edges are of the ordinary kind. `data` may be null.
void require_plain_edges(const CUgraphEdgeData* data, std::size_t count);

}  // namespace cupola::emulator::driver
