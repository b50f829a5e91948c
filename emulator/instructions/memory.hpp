#pragma once

#include <cstring>

#include "checks/shadow.hpp"
#include "program/decoder.hpp"

/// An op that accesses memory has the address in its first two inputs, plus its immediate.
namespace cupola::emulator {

/// In `Mode::flags`.
enum AccessFlag : std::uint16_t {
  /// The same block loads the bytes just before, so these may be a struct's padding.
  kFollowsMember = 1,
  /// An atomic whose repetition changes nothing, such as a maximum.
  kIdempotent = 2,
  /// A plain load that decides whether such an atomic is needed.
  kPrecedesAtomic = 4,
  kReleases = 8,
  kBlockScope = 16,
  /// A load that is masked and stored back, as when a bit-field is set.
  kSetsBitField = 32,
};

inline AccessKind load_kind(const Op& op) {
  return op.mode.flags & kPrecedesAtomic ? AccessKind::atomic_read : AccessKind::read;
}

/// Copies 1, 2, 4, 8 or 16 bytes in one move.
inline void copy_value(void* to, const void* from, unsigned size) {
  switch (size) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, 16);
  }
}

/// For plain accesses.
Handler load_handler(unsigned size);
Handler store_handler(unsigned size);
/// For a vector of which only the words in `Mode::variant` are used.
const Op* load_some_words(Warp& warp, const Op& op);
/// For volatile ones, and those with a memory order.
const Op* load_atomically(Warp& warp, const Op& op);
const Op* store_atomically(Warp& warp, const Op& op);

/// Takes .cta, .gpu or .sys, and gives its flag.
std::uint16_t take_scope(Decoder& decoder);
/// Takes the modifiers that only advise the caches. `policy` is the operand that .L2::cache_hint adds.
void take_cache_hints(Decoder& decoder, unsigned policy);

}  // namespace cupola::emulator
