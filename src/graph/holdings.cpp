#include "graph/holdings.hpp"

#include <algorithm>

#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/release_queue.hpp"

namespace cupola {
namespace {

/// Uses in a page. Larger ones make capture cheaper and each update dearer.
constexpr std::size_t kPageSize = 64;
/// The last node's uses all go into the same page.
constexpr std::size_t kPageRoom = kPageSize + 8;

const BufferState& buffer_of(const Use& use) { return *static_cast<const BufferState*>(use.owner.get()); }

}  // namespace

Batch::~Batch() {
  for (const Use& use : uses_) {
    if (use.closable) --buffer_of(use).graph_holds;
  }
}

void Batch::add(Use use) {
  uses_.push_back(std::move(use));
  if (uses_.back().closable) ++buffer_of(uses_.back()).graph_holds;
}

CUdeviceptr Batch::closed_buffer() const noexcept {
  for (const Use& use : uses_) {
    if (use.closable && buffer_of(use).taken_back) return buffer_of(use).pointer;
  }
  return 0;
}

CUuserObject attach(CUgraph graph, std::shared_ptr<const void> owner) {
  auto parcel = std::make_unique<Parcel>(std::move(owner));
  CUuserObject object = nullptr;
  api::cuUserObjectCreate(&object, parcel.get(), queue_release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = parcel.release();
  try {
    api::cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  } catch (const Error&) {
    api::cuUserObjectRelease.release(object, 1);
    throw;
  }
  return object;
}

void release_later(std::shared_ptr<const void> owner) {
  if (owner) queue_release(new Parcel{std::move(owner)});
}

void Holdings::reserve(CUgraph graph) {
  if (open_ && pages_[current_].nodes.size() < kPageSize) return;
  Page page{.batch = std::make_shared<Batch>(kPageRoom)};
  if (exposed_) page.object = attach(graph, page.batch);
  page.nodes.reserve(kPageRoom);
  if (vacant_.empty()) {
    vacant_.push_back(pages_.size());
    pages_.emplace_back();
  }
  current_ = vacant_.back();
  vacant_.pop_back();
  pages_[current_] = std::move(page);
  open_ = true;
}

void Holdings::add(CUgraphNode node, Use use) {
  Page& page = pages_[current_];
  if (index_ && (page.nodes.empty() || page.nodes.back() != node)) index_->emplace(node, current_);
  page.nodes.push_back(node);
  page.batch->add(std::move(use));
}

std::vector<std::size_t> Holdings::pages_of(CUgraphNode node) {
  if (!index_) {
    index_.emplace();
    for (std::size_t i = 0; i < pages_.size(); ++i) {
      CUgraphNode last = nullptr;
      for (CUgraphNode each : pages_[i].nodes) {
        if (std::exchange(last, each) != each) index_->emplace(each, i);
      }
    }
  }
  std::vector<std::size_t> found;
  for (auto [entry, end] = index_->equal_range(node); entry != end; ++entry) {
    if (std::ranges::count(found, entry->second) == 0) found.push_back(entry->second);
  }
  return found;
}

void Holdings::drop(CUgraph graph, CUgraphNode node) {
  for (const std::size_t position : pages_of(node)) {
    Page& page = pages_[position];
    Page rest{.batch = std::make_shared<Batch>(page.nodes.size())};
    for (std::size_t i = 0; i < page.nodes.size(); ++i) {
      if (page.nodes[i] == node || !page.nodes[i]) continue;
      rest.nodes.push_back(page.nodes[i]);
      rest.batch->add(page.batch->uses()[i]);
    }
    const bool needed = !rest.nodes.empty() || (open_ && position == current_);
    try {
      if (needed && exposed_) rest.object = attach(graph, rest.batch);
    } catch (const Error&) {
      // The node has changed already. Holding too much for a while does no harm.
      std::ranges::replace(page.nodes, node, CUgraphNode{});
      continue;
    }
    if (page.object) api::cuGraphReleaseUserObject.release(graph, page.object, 1);
    release_later(std::move(page.batch));
    page = needed ? std::move(rest) : Page();
    if (!needed) vacant_.push_back(position);
  }
  index_->erase(node);
}

std::vector<Use> Holdings::of(CUgraphNode node) {
  std::vector<Use> uses;
  for (const std::size_t position : pages_of(node)) {
    const Page& page = pages_[position];
    for (std::size_t i = 0; i < page.nodes.size(); ++i) {
      if (page.nodes[i] == node) uses.push_back(page.batch->uses()[i]);
    }
  }
  return uses;
}

void Holdings::expose(CUgraph graph) {
  if (exposed_) return;
  for (Page& page : pages_) {
    if (page.batch && !page.object) page.object = attach(graph, page.batch);
  }
  exposed_ = true;
}

void Holdings::detach(CUgraph graph) noexcept {
  for (Page& page : pages_) {
    if (page.object) api::cuGraphReleaseUserObject.release(graph, std::exchange(page.object, nullptr), 1);
  }
}

Holdings Holdings::for_clone(CUgraph clone) {
  seal();
  Holdings copy;
  copy.pages_ = pages_;
  copy.vacant_ = vacant_;
  CUgraphNode original = nullptr;
  CUgraphNode cloned = nullptr;
  for (Page& page : copy.pages_) {
    for (CUgraphNode& node : page.nodes) {
      if (std::exchange(original, node) != node) {
        if (!node || api::cuGraphNodeFindInClone.unchecked(&cloned, node, clone) != CUDA_SUCCESS) cloned = nullptr;
      }
      node = cloned;
    }
  }
  return copy;
}

void Holdings::list_batches(std::vector<std::shared_ptr<const Batch>>& into) const {
  for (const Page& page : pages_) {
    if (page.batch) into.push_back(page.batch);
  }
}

void Holdings::clear() {
  for (Page& page : pages_) release_later(std::move(page.batch));
  *this = {};
}

}  // namespace cupola
