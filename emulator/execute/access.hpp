#pragma once

#include "execute/block.hpp"

/// One thread's accesses to memory, with every check. Plain loads and stores come here only when something is unusual.
namespace cupola::emulator {

struct Place {
  Region* region = nullptr;
  std::uint64_t offset = 0;

  Address address() const { return region->base + offset; }
  bool operator==(const Place&) const = default;
};

constexpr Space space_of(Address generic) {
  const std::uint32_t window = (generic >> 32) - window_of(Space::generic);
  return window >= 2 && window <= 4 ? static_cast<Space>(window) : Space::global;
}

/// The live allocation that holds `address` and that the launch may use so, or null.
Region* find_global(Block& block, Address address, bool writes);

/// Faults unless all of the bytes may be used, and are aligned to `alignment`, or else to their size.
Place locate(const Thread& thread, Space space, Address address, unsigned size, bool writes, unsigned alignment = 0);

/// The address in two inputs from `input` on, plus `offset`.
inline Address address_in(const Thread& thread, unsigned input, std::uint64_t offset) {
  return thread.defined64(input, "is used as an address") + offset;
}

/// Where an op's first two inputs and its immediate point.
inline Place locate_operand(const Thread& thread, bool writes) {
  const Op& op = thread.op;
  return locate(thread, op.mode.space, address_in(thread, 0, op.immediate), op.mode.size, writes);
}

/// The size is 1, 2, 4, 8 or 16.
Words load(const Thread& thread, Place place, unsigned size, AccessKind kind = AccessKind::read);
void store(const Thread& thread, Place place, unsigned size, const Words& value, AccessKind kind = AccessKind::write);

/// The halves of those two that deal with uninitialized bytes.
void load_shadow(const Thread& thread, Place place, unsigned size, Words& value);
void store_shadow(const Thread& thread, Place place, unsigned size, const Words& value);

/// The origin for a value that `thread`'s op makes up. `describe` gives the text, and is seldom called.
Origin origin_at(const Thread& thread, const Region* region, Fault::Kind kind,
                 const std::function<std::string()>& describe);

/// Notes a read that changed nothing, by which the thread may be waiting.
void note_poll(const Thread& thread, Place place);

}  // namespace cupola::emulator
