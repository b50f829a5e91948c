#pragma once

#include <unordered_map>
#include <vector>

#include "api/driver_graph.hpp"
#include "runtime/captures.hpp"

namespace cupola {

using capture::Use;

/// What one node uses. It never changes, so clones and executable graphs share it.
using SharedUses = std::shared_ptr<const std::vector<Use>>;
using UsesByNode = std::vector<std::pair<CUgraphNode, SharedUses>>;

/// Keeps alive what the nodes of one CUgraph use. A CUDA user object makes every launch dearer, so those are attached
/// only once the graph's handle has been given out, after which the driver may copy the graph unseen.
class NodeResources {
 public:
  /// With `exposed`, that graph also holds them through a user object. It never fails for the driver's sake.
  void add(CUgraphNode node, std::vector<Use> uses, CUgraph exposed = nullptr);
  /// Takes over the nodes of a capture.
  void merge(NodeResources captured);
  /// Lets go of what `node` uses.
  void remove(CUgraph graph, CUgraphNode node);
  /// Lets go of everything, for a graph that the driver has destroyed.
  void clear();

  std::span<const Use> of(CUgraphNode node) const;
  void append_to(UsesByNode& all) const;
  /// The same for `clone`, a copy of this graph that the driver has just made.
  NodeResources for_clone(CUgraph clone) const;

  /// Gives a user object to each node that has none.
  void attach(CUgraph graph);
  /// Takes the user objects off a graph that will not be destroyed.
  void detach(CUgraph graph) noexcept;

 private:
  struct Entry {
    SharedUses uses;
    CUuserObject object = nullptr;
  };

  /// Each node stands once. What belongs to no one node is under null, and lasts as long as the graph.
  std::unordered_multimap<CUgraphNode, Entry> entries_;
};

}  // namespace cupola
