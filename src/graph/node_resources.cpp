#include "graph/node_resources.hpp"

#include "runtime/release_queue.hpp"

namespace cupola {

void NodeResources::add(CUgraphNode node, std::vector<Use> uses, CUgraph exposed) {
  if (uses.empty()) return;
  Entry entry{std::make_shared<const std::vector<Use>>(std::move(uses))};
  try {
    if (exposed) entry.object = attach_user_object(exposed, entry.uses);
  } catch (const CudaError&) {
    // The node is in the graph already, and nothing will say when the driver's copies have gone.
    std::ignore = new SharedUses(entry.uses);
  }
  // Captured work that makes no node is reported with the node before it.
  entries_.emplace(entries_.contains(node) ? nullptr : node, std::move(entry));
}

void NodeResources::merge(NodeResources captured) {
  if (entries_.empty()) return entries_.swap(captured.entries_);
  for (auto& [node, entry] : captured.entries_) {
    entries_.emplace(entries_.contains(node) ? nullptr : node, std::move(entry));
  }
}

void NodeResources::remove(CUgraph graph, CUgraphNode node) {
  auto removed = entries_.extract(node);
  if (!removed) return;
  if (removed.mapped().object) api::cuGraphReleaseUserObject.release(graph, removed.mapped().object, 1);
  release_later(std::move(removed.mapped().uses));
}

void NodeResources::clear() {
  if (!entries_.empty()) release_later(std::make_shared<NodeResources>(std::exchange(*this, {})));
}

std::span<const Use> NodeResources::of(CUgraphNode node) const {
  const auto found = entries_.find(node);
  return found == entries_.end() ? std::span<const Use>() : *found->second.uses;
}

void NodeResources::append_to(UsesByNode& all) const {
  for (const auto& [node, entry] : entries_) all.emplace_back(node, entry.uses);
}

NodeResources NodeResources::for_clone(CUgraph clone) const {
  NodeResources copy;
  copy.entries_.reserve(entries_.size());
  for (const auto& [node, entry] : entries_) {
    CUgraphNode cloned = nullptr;
    const bool found = node && api::cuGraphNodeFindInClone.unchecked(&cloned, node, clone) == CUDA_SUCCESS;
    copy.entries_.emplace(found ? cloned : nullptr, entry);
  }
  return copy;
}

void NodeResources::attach(CUgraph graph) {
  for (auto& [node, entry] : entries_) {
    if (!entry.object) entry.object = attach_user_object(graph, entry.uses);
  }
}

void NodeResources::detach(CUgraph graph) noexcept {
  for (auto& [node, entry] : entries_) {
    if (entry.object) api::cuGraphReleaseUserObject.release(graph, std::exchange(entry.object, nullptr), 1);
  }
}

}  // namespace cupola
