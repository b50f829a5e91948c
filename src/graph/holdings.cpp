#include "graph/holdings.hpp"

#include <algorithm>

#include "cupola/runtime/release_queue.hpp"

namespace cupola {
namespace {

/// A page's limits. Larger ones make capture cheaper and each update dearer.
constexpr std::size_t kPageUses = 32;
constexpr std::size_t kPageEntries = 256;
/// The last node's uses all go into the same page.
constexpr std::size_t kSpareRoom = 8;

}  // namespace

void release_later(std::shared_ptr<const void> owner) {
  if (owner) queue_release(new Parcel{std::move(owner)});
}

void Holdings::absorb(CUgraph graph, Holdings captured) {
  index_.reset();
  for (Page& page : captured.pages_) pages_.push_back(std::move(page));
  if (std::exchange(exposed_, false)) expose(graph);
}

void Holdings::reserve(CUgraph graph) {
  if (open_ && pages_[current_].entries.size() < kPageEntries && pages_[current_].batch->size() < kPageUses) return;
  Page page{.batch = std::make_shared<Batch>()};
  page.batch->reserve(kPageUses + kSpareRoom);
  if (exposed_) page.object = attach(graph, page.batch);
  page.entries.reserve(kPageEntries + kSpareRoom);
  if (vacant_.empty()) {
    vacant_.push_back(pages_.size());
    pages_.emplace_back();
  }
  current_ = vacant_.back();
  vacant_.pop_back();
  pages_[current_] = std::move(page);
  open_ = true;
}

void Holdings::enter(CUgraphNode node, std::size_t use) {
  std::vector<Entry>& entries = pages_[current_].entries;
  if (index_ && (entries.empty() || entries.back().node != node)) index_->emplace(node, current_);
  entries.push_back({node, use});
}

void Holdings::add(CUgraphNode node, Use use) {
  Batch& batch = *pages_[current_].batch;
  const auto is_same = [&](const Use& held) {
    return held.owner == use.owner && held.role == use.role && held.is_written == use.is_written &&
           !held.owner.owner_before(use.owner) && !use.owner.owner_before(held.owner);
  };
  const std::size_t position = std::ranges::find_if(batch, is_same) - batch.begin();
  if (position == batch.size()) batch.push_back(std::move(use));
  enter(node, position);
}

std::vector<std::size_t> Holdings::pages_of(CUgraphNode node) {
  if (!index_) {
    index_.emplace();
    for (std::size_t i = 0; i < pages_.size(); ++i) {
      CUgraphNode last = nullptr;
      for (const Entry& entry : pages_[i].entries) {
        if (std::exchange(last, entry.node) != entry.node) index_->emplace(entry.node, i);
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
    const std::vector<Use>& uses = *page.batch;
    Page rest{.batch = std::make_shared<Batch>()};
    rest.entries.reserve(page.entries.size());
    std::vector<std::optional<std::size_t>> moved_to(uses.size());
    for (const auto& [user, use] : page.entries) {
      if (user == node || !user) continue;
      if (!moved_to[use]) {
        moved_to[use] = rest.batch->size();
        rest.batch->push_back(uses[use]);
      }
      rest.entries.push_back({user, *moved_to[use]});
    }
    const bool needed = !rest.entries.empty() || (open_ && position == current_);
    try {
      if (needed && exposed_) rest.object = attach(graph, rest.batch);
    } catch (const Error&) {
      // The node has changed already. Holding too much for a while does no harm.
      for (Entry& entry : page.entries) entry.node = entry.node == node ? nullptr : entry.node;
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
    for (const auto& [user, use] : page.entries) {
      if (user == node) uses.push_back((*page.batch)[use]);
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
    for (auto& [node, use] : page.entries) {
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
