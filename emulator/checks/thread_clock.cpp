#include "checks/thread_clock.hpp"

#include <bit>

namespace cupola::emulator {

struct ThreadClock::Node {
  /// A leaf's key, or the bits above `bit` that all keys below share.
  std::uint64_t prefix;
  /// The bit that chooses a child. 0 in a leaf.
  std::uint64_t bit;
  std::uint32_t time;
  Tree children[2];

  bool covers(std::uint64_t key) const { return bit ? (key & ~(2 * bit - 1)) == prefix : key == prefix; }
};

std::uint32_t ThreadClock::time_of(std::uint64_t key) const {
  const Node* node = root_.get();
  while (node && node->bit) node = node->children[(key & node->bit) != 0].get();
  return node && node->prefix == key ? node->time : 0;
}

void ThreadClock::add(std::uint64_t key, std::uint32_t time) {
  if (time > time_of(key)) root_ = join(root_, std::make_shared<const Node>(Node{key, 0, time, {}}));
}

void ThreadClock::join(const ThreadClock& other) { root_ = join(root_, other.root_); }

// It gives back `other`'s nodes where it can, so that later joins with its successors stop early.
ThreadClock::Tree ThreadClock::join(const Tree& mine, const Tree& other) {
  if (!mine || mine == other) return other;
  if (!other) return mine;
  const Node& larger = mine->bit > other->bit ? *mine : *other;
  const Node& smaller = mine->bit > other->bit ? *other : *mine;
  Node node{larger.prefix, larger.bit, 0, {}};
  if (!larger.covers(smaller.prefix)) {
    node.bit = std::bit_floor(mine->prefix ^ other->prefix);
    node.prefix &= ~(2 * node.bit - 1);
  } else if (larger.bit == 0) {
    return mine->time > other->time ? mine : other;
  }
  static const Tree none;
  const auto part = [&](const Tree& tree, bool side) {
    if (tree->bit == node.bit) return &tree->children[side];
    return ((tree->prefix & node.bit) != 0) == side ? &tree : &none;
  };
  for (const bool side : {false, true}) node.children[side] = join(*part(mine, side), *part(other, side));
  for (const Tree* tree : {&other, &mine}) {
    const Node& old = **tree;
    if (old.bit == node.bit && old.children[0] == node.children[0] && old.children[1] == node.children[1]) return *tree;
  }
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace cupola::emulator
