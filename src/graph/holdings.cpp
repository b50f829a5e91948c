#include "graph/holdings.hpp"

#include <algorithm>

#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/release_queue.hpp"

namespace cupola {
namespace {

/// A page's limits. Larger ones make capture cheaper and each update dearer.
constexpr std::size_t kPageUses = 32;
constexpr std::size_t kPageEntries = 256;
/// The last node's uses all go into the same page.
constexpr std::size_t kSpareRoom = 8;

const BufferState& buffer_of(const Use& use) { return *static_cast<const BufferState*>(use.owner.get()); }

}  // namespace

Batch::~Batch() {
  for (const Use& use : uses_) {
    if (use.closable && counted_) --buffer_of(use).graph_holds;
  }
}

void Batch::add(Use use) {
  uses_.push_back(std::move(use));
  if (uses_.back().closable && counted_) ++buffer_of(uses_.back()).graph_holds;
}

void Batch::count() noexcept {
  if (std::exchange(counted_, true)) return;
  for (const Use& use : uses_) {
    if (use.closable) ++buffer_of(use).graph_holds;
  }
}

CUdeviceptr closed_buffer(const Use& use) noexcept {
  return use.closable && buffer_of(use).taken_back ? buffer_of(use).pointer : 0;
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

Holdings Holdings::for_capture() {
  Holdings holdings;
  holdings.counted_ = false;
  return holdings;
}

void Holdings::absorb(CUgraph graph, Holdings captured) {
  index_.reset();
  for (Page& page : captured.pages_) {
    page.batch->count();
    pages_.push_back(std::move(page));
  }
  if (std::exchange(exposed_, false)) expose(graph);
}

void Holdings::reserve(CUgraph graph) {
  if (open_ && pages_[current_].entries.size() < kPageEntries && pages_[current_].batch->uses().size() < kPageUses)
    return;
  Page page{.batch = std::make_shared<Batch>(kPageUses + kSpareRoom, counted_)};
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
    return held.owner == use.owner && held.role == use.role && held.closable == use.closable &&
           !held.owner.owner_before(use.owner) && !use.owner.owner_before(held.owner);
  };
  const std::size_t position = std::ranges::find_if(batch.uses(), is_same) - batch.uses().begin();
  if (position == batch.uses().size()) batch.add(std::move(use));
  enter(node, position);
}

void Holdings::add(CUgraphNode node, const capture::Loan& loan) {
  const std::vector<Use>& held = pages_[current_].batch->uses();
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (held[i].owner.get() == loan.owner && held[i].role == loan.role) return enter(node, i);
  }
  if (Use use = loan.share(loan.source); use.owner) add(node, std::move(use));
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
    const std::vector<Use>& uses = page.batch->uses();
    Page rest{.batch = std::make_shared<Batch>(uses.size())};
    rest.entries.reserve(page.entries.size());
    std::vector<std::optional<std::size_t>> moved_to(uses.size());
    for (const auto& [user, use] : page.entries) {
      if (user == node || !user) continue;
      if (!moved_to[use]) {
        moved_to[use] = rest.batch->uses().size();
        rest.batch->add(uses[use]);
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
      if (user == node) uses.push_back(page.batch->uses()[use]);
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

void Holdings::list_closable(std::vector<ClosableUse>& into) const {
  for (const Page& page : pages_) {
    for (const auto& [node, position] : page.entries) {
      if (const Use& use = page.batch->uses()[position]; node && use.closable) into.push_back({node, &use});
    }
  }
}

void Holdings::clear() {
  for (Page& page : pages_) release_later(std::move(page.batch));
  *this = {};
}

}  // namespace cupola
