#include "checks/streams.hpp"

#include <algorithm>
#include <deque>
#include <functional>

#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

constexpr std::size_t kRememberedLaunches = 1024;
constexpr std::size_t kRememberedUses = 1024;

struct Launches {
  std::mutex mutex;
  std::deque<std::shared_ptr<const LaunchRecord>> recent;
  std::uint32_t next_block = 1;
};

Launches& launches() {
  static auto* const instance = new Launches;
  return *instance;
}

struct Range {
  std::uint64_t begin;
  std::uint64_t end;
};

/// In order of their starts.
std::vector<Range> ranges(const Rows& rows, const Region& region) {
  std::vector<Range> result;
  const auto clip = [&](std::uint64_t distance) -> std::uint64_t {
    return std::clamp<std::int64_t>(rows.offset + static_cast<std::int64_t>(distance), 0,
                                    static_cast<std::int64_t>(region.size));
  };
  for (std::uint64_t z = 0; z < rows.extent.depth; ++z) {
    for (std::uint64_t y = 0; y < rows.extent.height; ++y) {
      const std::uint64_t start = y * rows.row_pitch + z * rows.slice_pitch;
      const Range row{clip(start), clip(start + rows.extent.width)};
      if (row.begin < row.end) result.push_back(row);
    }
  }
  std::ranges::sort(result, {}, &Range::begin);
  return result;
}

std::optional<std::uint64_t> first_overlap(const std::vector<Range>& left, const std::vector<Range>& right) {
  for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
    if (a->begin < b->end && b->begin < a->end) return std::max(a->begin, b->begin);
    ++(a->end < b->end ? a : b);
  }
  return std::nullopt;
}

std::string describe(const StreamUse& use) {
  return concat(use.what, " on ", use.stream_name, use.writes ? " writes it" : " reads it");
}

/// Looks in the cells under `use` for an access by a launch that `unordered` gives.
Outcome scan(const Allocation& allocation, const StreamUse& use,
             const std::function<const LaunchRecord*(std::uint32_t block)>& unordered) {
  StripeLock lock;
  for (const auto [begin, end] : ranges(use.rows, allocation)) {
    for (std::uint64_t offset = begin; offset < end;) {
      const unsigned first = (allocation.base + offset) % 4;
      const auto count = static_cast<unsigned>(std::min<std::uint64_t>(4 - first, end - offset));
      lock.lock(allocation.base + offset);
      const Line& line = allocation.line(offset);
      const Cell cell =
          line.split_block ? allocation.cell(offset) : line.cell((allocation.base + offset) % kLineBytes / 4);
      for (const Record* record : {&cell.write, &cell.latest, &cell.earlier}) {
        if (!(record->bytes() & ((1U << count) - 1) << first)) continue;
        // A kernel may poll a flag that a copy sets.
        if (record->kind() == AccessKind::atomic_read || !(use.writes || is_write(record->kind()))) continue;
        const LaunchRecord* launch = unordered(record->block);
        if (!launch) continue;
        Fault fault =
            launch->fault(Fault::Kind::stream_race,
                          concat(stream_race_problem(allocation, offset), "\n  ", describe(use), ", beside a kernel's ",
                                 to_string(record->kind()), " on ", launch->stream_name),
                          *record);
        fault.object = allocation.name;
        return fault;
      }
      offset += count;
    }
  }
  return std::nullopt;
}

bool replaces(const StreamUse& use, const StreamUse& old) {
  const auto is_flat = [](const Rows& rows) { return rows.extent.height == 1 && rows.extent.depth == 1; };
  return old.what && (use.writes || !old.writes) && is_flat(use.rows) && is_flat(old.rows) &&
         use.rows.offset <= old.rows.offset &&
         old.rows.offset - use.rows.offset + old.rows.extent.width <= use.rows.extent.width;
}

void remember(Allocation& allocation, StreamUse use, const Order& order) {
  use.stream = order.stream;
  use.tick = order.clock[order.stream];
  if (allocation.uses.size() == kRememberedUses) allocation.uses.erase(allocation.uses.begin());
  allocation.uses.push_back(std::move(use));
}

}  // namespace

std::string stream_race_problem(const Region& region, std::uint64_t offset) {
  return concat("two streams use ", region.describe(region.base + offset), ", with nothing to order them");
}

Outcome note_stream_use(Allocation& allocation, StreamUse use, const Order& order) {
  if (order.stream == 0 || !allocation.cells) return std::nullopt;
  use.stream_name = order.stream_name;
  bool has_unordered_launch = false;
  {
    const std::lock_guard lock(allocation.uses_mutex);
    for (const StreamUse& old : allocation.uses) {
      if (order.follows(old.stream, old.tick)) continue;
      has_unordered_launch |= !old.what;
      if (!old.what || !(old.writes || use.writes)) continue;
      if (const auto offset = first_overlap(ranges(old.rows, allocation), ranges(use.rows, allocation))) {
        return Fault{
            .kind = Fault::Kind::stream_race,
            .message = concat(stream_race_problem(allocation, *offset), "\n  ", describe(old), ", and ", describe(use)),
            .object = allocation.name};
      }
    }
    std::erase_if(allocation.uses, [&](const StreamUse& old) { return replaces(use, old); });
    remember(allocation, use, order);
  }
  if (!has_unordered_launch) return std::nullopt;
  std::shared_ptr<const LaunchRecord> launch;
  std::uint32_t forgotten = 0;
  return scan(allocation, use, [&](std::uint32_t block) -> const LaunchRecord* {
    if (block == forgotten) return nullptr;
    if (!launch || !launch->has_block(block)) launch = launch_of_block(block);
    if (!launch) forgotten = block;
    return launch && !order.follows(launch->stream, launch->tick) ? launch.get() : nullptr;
  });
}

std::uint32_t begin_launch(const std::shared_ptr<LaunchRecord>& launch, const Order& order) {
  launch->stream = order.stream;
  launch->tick = order.clock[order.stream];
  launch->stream_name = order.stream_name;
  const std::lock_guard lock(launches().mutex);
  auto& [mutex, recent, next_block] = launches();
  if (launch->blocks > UINT32_MAX - next_block) {
    next_block = 1;
    recent.clear();
  }
  launch->first_block = next_block;
  next_block += launch->blocks;
  const auto unordered =
      std::ranges::find_if(recent, [&](const auto& old) { return !order.follows(old->stream, old->tick); });
  const std::uint32_t floor = unordered == recent.end() ? launch->first_block : (*unordered)->first_block;
  if (recent.size() == kRememberedLaunches) recent.pop_front();
  recent.push_back(launch);
  return floor;
}

std::shared_ptr<const LaunchRecord> launch_of_block(std::uint32_t block) {
  const std::lock_guard lock(launches().mutex);
  const auto& recent = launches().recent;
  const auto after = std::ranges::upper_bound(recent, block, {}, [](const auto& each) { return each->first_block; });
  return after != recent.begin() && after[-1]->has_block(block) ? after[-1] : nullptr;
}

void note_launch_use(Allocation& allocation, const Order& order) {
  if (order.stream == 0 || !allocation.cells) return;
  const std::lock_guard lock(allocation.uses_mutex);
  std::erase_if(allocation.uses,
                [&](const StreamUse& old) { return !old.what && order.follows(old.stream, old.tick); });
  remember(allocation, {}, order);
}

Outcome check_launch_use(Allocation& allocation, const LaunchRecord& launch, const Order& order) {
  std::vector<StreamUse> unordered;
  {
    const std::lock_guard lock(allocation.uses_mutex);
    for (const StreamUse& old : allocation.uses) {
      if (old.what && !order.follows(old.stream, old.tick)) unordered.push_back(old);
    }
  }
  for (const StreamUse& use : unordered) {
    const auto own = [&](std::uint32_t block) { return launch.has_block(block) ? &launch : nullptr; };
    if (auto fault = scan(allocation, use, own)) return fault;
  }
  return std::nullopt;
}

}  // namespace cupola::emulator
