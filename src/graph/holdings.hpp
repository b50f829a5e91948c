#pragma once

#include <unordered_map>
#include <vector>

#include "api/driver_graph.hpp"
#include "runtime/captures.hpp"

namespace cupola {

using capture::Use;

/// Uses that are released together.
using Batch = std::vector<Use>;

/// Lets go of `owner` at the next `release_queued`, for code that holds a lock.
void release_later(std::shared_ptr<const void> owner);

/// What the nodes of one graph use, in pages. Clones and executable graphs share the pages, so taking something out
/// replaces its page with a copy. User objects are dear, and are attached only once the graph's handle has been given
/// out, after which the driver may copy the graph unseen.
class Holdings {
 public:
  /// Takes over what a capture of `graph` has gathered.
  void absorb(CUgraph graph, Holdings captured);

  /// Makes sure that `add` will not need the driver, so that a node is never left without its owners.
  void reserve(CUgraph graph);
  void add(CUgraphNode node, Use use);
  /// Lets go of what `node` uses.
  void drop(CUgraph graph, CUgraphNode node);
  std::vector<Use> of(CUgraphNode node);

  /// Gives each page a user object, now and from now on.
  void expose(CUgraph graph);
  /// Takes the user objects off a graph that will not be destroyed.
  void detach(CUgraph graph) noexcept;

  /// Adds nothing more to the present pages, which a clone or an executable graph now shares.
  void seal() noexcept { open_ = false; }
  /// The holdings of `clone`, a copy of this one's graph that the driver has just made.
  Holdings for_clone(CUgraph clone);
  void list_batches(std::vector<std::shared_ptr<const Batch>>& into) const;
  /// For a graph that the driver has destroyed.
  void clear();

 private:
  struct Entry {
    CUgraphNode node;
    /// A position in the batch, where each use stands once.
    std::size_t use;
  };
  struct Page {
    CUuserObject object = nullptr;
    std::shared_ptr<Batch> batch;
    std::vector<Entry> entries;
  };

  void enter(CUgraphNode node, std::size_t use);
  /// The pages with a use of `node`. The index is built only when it is first needed.
  std::vector<std::size_t> pages_of(CUgraphNode node);

  std::vector<Page> pages_;
  std::vector<std::size_t> vacant_;
  std::size_t current_ = 0;
  bool open_ = false;
  bool exposed_ = false;
  std::optional<std::unordered_multimap<CUgraphNode, std::size_t>> index_;
};

}  // namespace cupola
