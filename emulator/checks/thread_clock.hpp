#pragma once

#include <cstdint>
#include <memory>

namespace cupola::emulator {

/// A vector clock over blocks, warps and threads: their accesses before these times are known to have happened.
/// It is a persistent Patricia trie, so a lock that passes among many threads costs little for each.
class ThreadClock {
 public:
  static constexpr std::uint64_t of_thread(std::uint64_t block, unsigned thread) { return block << 11 | thread; }
  static constexpr std::uint64_t of_warp(std::uint64_t block, unsigned warp) { return of_thread(block, 1024 + warp); }
  static constexpr std::uint64_t of_block(std::uint64_t block) { return of_warp(block, 32); }

  explicit operator bool() const { return root_ != nullptr; }
  /// Whether they share their storage. Equal clocks may not.
  bool operator==(const ThreadClock&) const = default;
  /// 0 for one that is not known.
  std::uint32_t time_of(std::uint64_t key) const;
  void add(std::uint64_t key, std::uint32_t time);
  void join(const ThreadClock& other);

 private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;
  static Tree join(const Tree& mine, const Tree& other);

  Tree root_;
};

}  // namespace cupola::emulator
