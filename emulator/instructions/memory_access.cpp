// Plain loads and stores. Where all lanes stay within one region and nothing is uninitialized, the warp goes at once.

#include "checks/definedness.hpp"
#include "checks/divergence.hpp"
#include "execute/access.hpp"
#include "instructions/lanewise.hpp"
#include "instructions/memory.hpp"

namespace cupola::emulator {
namespace {

using std::uint32_t;

[[gnu::noinline]] const Op* load_each(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Words value = load(thread, locate_operand(thread, false), op.mode.size, load_kind(op));
    for (unsigned i = 0; i < op.outputs; ++i) thread.set(i, value[i]);
  }
  return op.next();
}

[[gnu::noinline]] const Op* store_each(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    Words value;
    for (unsigned i = 2; i < op.inputs; ++i) value[i - 2] = thread.word(i);
    const Place place = locate_operand(thread, true);
    store(thread, place, op.mode.size, value);
    if (warp.is_checked && place.region->cells && lane == warp.first_lane()) note_store(warp, op);
  }
  return op.next();
}

bool has_undefined_input(const Warp& warp, const Op& op) {
  LaneMask lanes = 0;
  for (unsigned i = 0; i < op.inputs; ++i) lanes |= warp.undefined_in(op.input(i));
  return lanes & warp.active;
}

/// Lanes may have come to one function through different callers.
bool shares_frame(const Warp& warp) {
  const Lanes& frames = warp.row(kFrame);
  const uint32_t first = frames[warp.first_lane()];
  uint32_t differences = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) differences |= (frames[lane] ^ first) & warp.enabled[lane];
  return differences == 0;
}

/// What a lane's access is made of.
template <unsigned kSize>
using UnitOf = std::conditional_t<kSize == 1, std::uint8_t, std::conditional_t<kSize == 2, std::uint16_t, uint32_t>>;

constexpr unsigned kHalf = kLanes / 2;

/// The ways in which the lanes' addresses depart from a simple pattern.
enum Departure : uint32_t {
  kOutside = 1,
  /// These two are of each half of the warp, which is a row of many tiles.
  kHalvesNotContiguous = 2,
  kHalvesNotUniform = 4,
};

struct Target {
  /// Null if the lanes must go one by one.
  Region* region = nullptr;
  uint32_t departures = ~0U;
};

/// An inactive lane gets the offset of an active one.
template <unsigned kSize, bool kWrites>
[[gnu::always_inline]] inline Target resolve(Warp& warp, const Op& op, Lanes& offsets) {
  if (warp.is_tracking && has_undefined_input(warp, op)) return {};
  const Lanes& low = warp.input(op, 0);
  const Lanes& high = warp.input(op, 1);
  const unsigned first = warp.first_lane();
  const uint32_t first_high = high[first];
  Address address = (Address{first_high} << 32 | low[first]) + op.immediate;
  const Space space = op.mode.space == Space::generic ? space_of(address) : op.mode.space;
  Block& block = *warp.block;
  Region* region = nullptr;
  if (space == Space::global) {
    Region*& hint = block.worker.hint(op, kWrites);
    if (!hint || address - hint->base >= hint->size || hint->is_freed.load(std::memory_order_relaxed)) [[unlikely]] {
      hint = find_global(block, address, kWrites);
    }
    region = hint;
  } else {
    address &= UINT32_MAX;
    region = space == Space::shared ? block.shared_at(address) : space == Space::local ? &warp.stack : nullptr;
  }
  if (!region) return {};
  // The part of the region that the offsets may reach.
  Address begin = region->base;
  std::uint64_t size = std::min<std::uint64_t>(region->size, INT32_MAX);
  uint32_t stride = 0;
  if (space == Space::local) {
    if (warp.depth > 1 && !shares_frame(warp)) return {};
    begin = warp.row(kFrame)[first];
    size = op.frame_bytes;
    stride = block.grid.stack_bytes;
  }
  if (size < kSize || address - begin > size - kSize) return {};
  const uint32_t last = size - kSize;
  const uint32_t start = address - begin;
  const uint32_t shift = op.immediate - begin;
  const uint32_t phase = begin;
  const uint32_t upper = low[kHalf] + shift;
  uint32_t departures = 0;
  CUPOLA_EACH_LANE
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const uint32_t enabled = warp.enabled[lane];
    const uint32_t offset = start ^ ((start ^ (low[lane] + shift)) & enabled);
    const uint32_t strays = ((high[lane] ^ first_high) & enabled) | ((offset + phase) & (kSize - 1));
    const uint32_t half_start = lane < kHalf ? start : upper;
    departures |= (offset > last ? kOutside : 0U) | (strays ? kOutside : 0U);
    departures |= offset != half_start + lane % kHalf * kSize ? kHalvesNotContiguous : 0U;
    if (!kWrites) departures |= offset != half_start ? kHalvesNotUniform : 0U;
    offsets[lane] = offset;
  }
  if (departures & kOutside) return {};
  if (space != Space::local) return {region, departures};
  for (unsigned lane = 0; lane < kLanes; ++lane) offsets[lane] += phase + lane * stride;
  return {region};
}

template <unsigned kSize>
[[gnu::always_inline]] inline bool is_written(Region& region, const Lanes& offsets) {
  if (region.space != Space::local) region.extend_defined_prefix();
  using Unit = UnitOf<kSize>;
  const std::uint8_t* defined = region.defined;
  Unit all = ~Unit{0};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned i = 0; i < kSize; i += 4) all &= *reinterpret_cast<const Unit*>(defined + offsets[lane] + i);
  }
  return all == static_cast<Unit>(~0U);
}

template <unsigned kSize>
const Op* load_all(Warp& warp, const Op& op) {
  using Unit = UnitOf<kSize>;
  constexpr unsigned kWords = kSize / sizeof(Unit);
  Lanes offsets;
  const auto [region, departures] = resolve<kSize, false>(warp, op, offsets);
  if (!region) return load_each(warp, op);
  if (warp.is_checked) {
    if (!region->is_all_defined() && !is_written<kSize>(*region, offsets)) return load_each(warp, op);
    if (region->cells) check_load(warp, op, *region, offsets, !(departures & kHalvesNotContiguous));
    for (unsigned i = 0; warp.is_tracking && i < kWords; ++i) warp.mark_defined(op.output(i), warp.active);
  }
  const std::byte* data = region->data;
  for (unsigned i = 0; i < kWords; ++i) {
    const Operands<uint32_t> result(warp, op.rows + i);
    if (warp.active == kAllLanes && (~departures & (kHalvesNotContiguous | kHalvesNotUniform))) {
      for (const unsigned first : {0U, kHalf}) {
        const Unit* units = reinterpret_cast<const Unit*>(data + offsets[first]) + i;
        uint32_t* half = warp.output(op, i).words + first;
        if (departures & kHalvesNotContiguous) {
          std::fill_n(half, kHalf, uint32_t{*units});
          continue;
        }
        CUPOLA_EACH_LANE
        for (std::size_t lane = 0; lane < kHalf; ++lane) half[lane] = units[lane * kWords];
      }
      continue;
    }
    CUPOLA_EACH_LANE
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      result.set(lane, *reinterpret_cast<const Unit*>(data + offsets[lane] + i * 4), warp.enabled[lane]);
    }
  }
  return op.next();
}

template <unsigned kSize>
const Op* store_all(Warp& warp, const Op& op) {
  constexpr unsigned kWords = (kSize + 3) / 4;
  Lanes offsets;
  const auto [region, departures] = resolve<kSize, true>(warp, op, offsets);
  if (!region || warp.polls || (region->defined && !region->cells)) return store_each(warp, op);
  warp.has_worked = true;
  const Lanes* words[kWords];
  for (unsigned i = 0; i < kWords; ++i) words[i] = &warp.input(op, 2 + i);
  std::byte* data = region->data;
  if (region->cells) {
    check_and_store(warp, op, *region, offsets, !(departures & kHalvesNotContiguous), words);
    note_store(warp, op);
  } else if (kSize == 4 && !(departures & kHalvesNotContiguous) && warp.active == kAllLanes) {
    for (const unsigned first : {0U, kHalf}) {
      const uint32_t* half = words[0]->words + first;
      auto* units = reinterpret_cast<uint32_t*>(data + offsets[first]);
      CUPOLA_EACH_LANE
      for (std::size_t lane = 0; lane < kHalf; ++lane) units[lane] = half[lane];
    }
  } else {
    for (const unsigned lane : LanesOf{warp.active}) {
      uint32_t value[kWords];
      for (unsigned i = 0; i < kWords; ++i) value[i] = (*words[i])[lane];
      std::memcpy(data + offsets[lane], value, kSize);
    }
  }
  return op.next();
}

}  // namespace

const Op* load_some_words(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Address address = address_in(thread, 0, op.immediate);
    if (address % op.mode.size != 0) locate_operand(thread, false);
    for (const std::uint64_t word : LanesOf{op.mode.variant}) {
      const Place place = locate(thread, op.mode.space, address + 4 * word, 4, false);
      thread.set(word, load(thread, place, 4, load_kind(op))[0]);
    }
  }
  return op.next();
}

Handler load_handler(unsigned size) {
  switch (size) {
    case 1: return vectorized<load_all<1>>();
    case 2: return vectorized<load_all<2>>();
    case 4: return vectorized<load_all<4>>();
    case 8: return vectorized<load_all<8>>();
    default: return vectorized<load_all<16>>();
  }
}

Handler store_handler(unsigned size) {
  switch (size) {
    case 1: return vectorized<store_all<1>>();
    case 2: return vectorized<store_all<2>>();
    case 4: return vectorized<store_all<4>>();
    case 8: return vectorized<store_all<8>>();
    default: return vectorized<store_all<16>>();
  }
}

}  // namespace cupola::emulator
