// Bourdoncle's weak topological order: the strongly connected components in turn, each ordered without its head.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "instructions/control.hpp"
#include "program/basic_blocks.hpp"

namespace cupola::emulator {
namespace {

using Nodes = std::vector<std::uint32_t>;

/// Whether the loop's exits depend only on memory and on registers that stop changing. It then waits for another
/// thread. A counter or a clock would end it without one.
bool only_waits(const std::vector<BasicBlock>& blocks, const Nodes& loop) {
  const std::unordered_set<std::uint32_t> members(loop.begin(), loop.end());
  std::unordered_map<Row, std::vector<const Draft*>> writers;
  std::vector<Row> conditions;
  for (const std::uint32_t index : loop) {
    const BasicBlock& block = blocks[index];
    for (const Draft& draft : block.ops) {
      for (const Row row : draft.outputs()) writers[row].push_back(&draft);
    }
    if (!std::ranges::all_of(block.successors, [&](std::uint32_t next) { return members.contains(next); })) {
      conditions.push_back(block.ops.back().rows[0]);
    }
  }
  // A search for a cycle among the rows that the conditions depend on.
  std::unordered_map<Row, bool> is_open;
  std::vector<std::pair<Row, bool>> stack;
  stack.reserve(conditions.size());
  for (const Row row : conditions) stack.emplace_back(row, false);
  while (!stack.empty()) {
    const auto [row, is_leaving] = stack.back();
    stack.pop_back();
    const auto [entry, is_new] = is_open.try_emplace(row, true);
    if (is_leaving) entry->second = false;
    if (!is_new && entry->second) return false;
    if (!is_new) continue;
    stack.emplace_back(row, true);
    for (const Draft* writer : writers[row]) {
      if (writer->op.role == Role::clock) return false;
      for (const Row input : writer->inputs()) stack.emplace_back(input, false);
    }
  }
  return !conditions.empty();
}

class Orderer {
 public:
  explicit Orderer(std::vector<BasicBlock>& blocks)
      : blocks_(blocks), number_(blocks.size(), kUnseen), lowest_(blocks.size()) {}

  /// Orders the unseen blocks that `roots` reach.
  bool order(const Nodes& roots, unsigned depth) {
    std::vector<Nodes> components;
    for (const std::uint32_t root : roots) find_components(root, components);
    for (auto each = components.rbegin(); each != components.rend(); ++each) {
      const std::uint32_t head = each->front();
      result.push_back(head);
      if (each->size() == 1 && std::ranges::count(blocks_[head].successors, head) == 0) continue;
      if (depth == kMaxLoopDepth) return false;
      const std::uint32_t latch = add_latch(*each);
      for (const std::uint32_t member : *each) number_[member] = member == head ? kDone : kUnseen;
      if (!order(Nodes(blocks_[head].successors), depth + 1)) return false;
      result.push_back(latch);
    }
    return true;
  }

  Nodes result;

 private:
  static constexpr std::uint32_t kUnseen = 0;
  static constexpr std::uint32_t kDone = UINT32_MAX;

  /// Tarjan's algorithm, without recursion. Each component starts with its head.
  void find_components(std::uint32_t root, std::vector<Nodes>& components) {
    if (number_[root] != kUnseen) return;
    std::uint32_t count = 0;
    Nodes open;
    std::vector<std::pair<std::uint32_t, std::size_t>> path;
    const auto enter = [&](std::uint32_t node) {
      number_[node] = lowest_[node] = ++count;
      open.push_back(node);
      path.emplace_back(node, 0);
    };
    for (enter(root); !path.empty();) {
      const std::uint32_t node = path.back().first;
      if (path.back().second < blocks_[node].successors.size()) {
        const std::uint32_t next = blocks_[node].successors[path.back().second++];
        if (number_[next] == kUnseen) {
          enter(next);
        } else {
          lowest_[node] = std::min(lowest_[node], number_[next]);
        }
        continue;
      }
      path.pop_back();
      if (!path.empty()) lowest_[path.back().first] = std::min(lowest_[path.back().first], lowest_[node]);
      if (lowest_[node] != number_[node]) continue;
      const auto head = std::find(open.rbegin(), open.rend(), node).base() - 1;
      for (const std::uint32_t member : components.emplace_back(head, open.end())) number_[member] = kDone;
      open.erase(head, open.end());
    }
  }

  /// Leads all edges back to the head through one last block, so that no lane starts the next iteration early.
  std::uint32_t add_latch(const Nodes& loop) {
    const std::uint32_t head = loop.front();
    const auto latch = static_cast<std::uint32_t>(blocks_.size());
    Op op{.run = only_waits(blocks_, loop) ? repeat_waiting : repeat, .role = Role::jump};
    for (const std::uint32_t member : loop) {
      if (std::ranges::count(blocks_[member].successors, head) == 0) continue;
      std::ranges::replace(blocks_[member].successors, head, latch);
      op.site = blocks_[member].ops.back().op.site;
    }
    blocks_.push_back({{Draft{op}}, {head}});
    number_.push_back(kDone);
    lowest_.push_back(kDone);
    return latch;
  }

  std::vector<BasicBlock>& blocks_;
  Nodes number_;
  Nodes lowest_;
};

}  // namespace

std::optional<std::vector<std::uint32_t>> order_blocks(std::vector<BasicBlock>& blocks) {
  Orderer orderer(blocks);
  if (!orderer.order({0}, 0)) return std::nullopt;
  return std::move(orderer.result);
}

}  // namespace cupola::emulator
