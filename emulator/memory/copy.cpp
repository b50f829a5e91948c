#include <cstring>

#include "checks/origins.hpp"
#include "checks/streams.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "memory/region.hpp"

namespace cupola::emulator {
namespace {

/// Bytes that lie together in one allocation, or in pageable memory.
struct Piece {
  Allocation* allocation;
  std::uint64_t offset;
  std::byte* data;
  std::uint64_t size;

  std::uint8_t* defined() const { return allocation && allocation->defined ? allocation->defined + offset : nullptr; }
  bool has_origins() const { return defined() && allocation->has_origins; }
};

/// The source or the target of a copy or a fill.
class Side {
 public:
  Side(Pitched memory, Extent extent, const char* what, bool writes)
      : memory_(memory), extent_(extent), what_(what), writes_(writes) {}

  /// Finds the allocations, before any byte is touched.
  Outcome resolve() {
    std::uint64_t rows = 0;
    std::uint64_t slices = 0;
    Address end = memory_.address;
    if (__builtin_mul_overflow(extent_.height - 1, memory_.row_pitch, &rows) ||
        __builtin_mul_overflow(extent_.depth - 1, memory_.slice_pitch, &slices) ||
        __builtin_add_overflow(end, rows, &end) || __builtin_add_overflow(end, slices, &end) ||
        __builtin_add_overflow(end, extent_.width, &end)) {
      return fault(memory_.address);
    }
    for (Address at = memory_.address; at < end;) {
      auto allocation = allocation_at(at);
      if (!allocation) return allocations_.empty() && at != 0 && !is_device_address(at) ? Outcome() : fault(at);
      at = allocation->base + allocation->size;
      // The host's memory goes on past the part that is registered.
      if (at < end && allocation->options.kind == MemoryKind::registered) break;
      allocations_.push_back(std::move(allocation));
    }
    return std::nullopt;
  }

  Address row(std::uint64_t y, std::uint64_t z) const {
    return memory_.address + y * memory_.row_pitch + z * memory_.slice_pitch;
  }

  Piece piece(Address address, std::uint64_t size) const {
    for (const auto& each : allocations_) {
      if (!each->holds(address, 1)) continue;
      const std::uint64_t offset = address - each->base;
      return {each.get(), offset, each->data + offset, std::min(size, each->size - offset)};
    }
    return {nullptr, 0, reinterpret_cast<std::byte*>(address), size};
  }

  Outcome check_streams(const Order& order) const {
    for (const auto& each : allocations_) {
      const Rows rows{static_cast<std::int64_t>(memory_.address - each->base), memory_.row_pitch, memory_.slice_pitch,
                      extent_};
      if (auto race = note_stream_use(*each, {.what = what_, .writes = writes_, .rows = rows}, order)) return race;
    }
    return std::nullopt;
  }

 private:
  Outcome fault(Address address) const {
    Fault result = address_fault(address);
    result.message = concat(what_, " of ", extent_.width * extent_.height * extent_.depth, " bytes ",
                            writes_ ? "to " : "from ", hex(memory_.address), " reaches ", result.message);
    return result;
  }

  Pitched memory_;
  Extent extent_;
  const char* what_;
  bool writes_;
  std::vector<std::shared_ptr<Allocation>> allocations_;
};

Outcome find_escape(const Piece& from, std::uint64_t size) {
  for (std::uint64_t i = 0; i < size; ++i) {
    if (from.defined()[i] == 0xFF) continue;
    const Origin origin = from.allocation->origins[from.offset + i];
    if (origin & kResult)
      return escape_fault(origin, from.allocation->describe(from.allocation->base + from.offset + i));
  }
  return std::nullopt;
}

void copy_shadow(const Piece& to, const Piece& from, std::uint64_t size) {
  if (!from.defined() || from.offset + size <= from.allocation->defined_prefix) {
    return to.allocation->mark_written(to.offset, size);
  }
  to.allocation->shorten_defined_prefix(to.offset);
  std::memmove(to.defined(), from.defined(), size);
  if (!from.has_origins() && !to.has_origins()) return;
  to.allocation->has_origins = true;
  std::memmove(to.allocation->origins + to.offset, from.allocation->origins + from.offset, size * sizeof(Origin));
}

bool is_empty(Extent extent) { return extent.width == 0 || extent.height == 0 || extent.depth == 0; }

}  // namespace

Outcome copy(Pitched to, Pitched from, Extent extent, const Order& order) {
  if (is_empty(extent)) return std::nullopt;
  Side target(to, extent, "a copy", true);
  Side source(from, extent, "a copy", false);
  if (auto fault = source.resolve()) return fault;
  if (auto fault = target.resolve()) return fault;
  Outcome outcome = source.check_streams(order);
  if (!outcome) outcome = target.check_streams(order);
  for (std::uint64_t z = 0; z < extent.depth; ++z) {
    for (std::uint64_t y = 0; y < extent.height; ++y) {
      for (std::uint64_t x = 0; x < extent.width;) {
        const Piece in = source.piece(source.row(y, z) + x, extent.width - x);
        const Piece out = target.piece(target.row(y, z) + x, in.size);
        std::memmove(out.data, in.data, out.size);
        if (out.defined()) copy_shadow(out, in, out.size);
        const bool reaches_host = !out.allocation || out.allocation->is_host_visible();
        if (!outcome && reaches_host && in.has_origins()) outcome = find_escape(in, out.size);
        x += out.size;
      }
    }
  }
  return outcome;
}

Outcome fill(Pitched to, std::uint32_t value, unsigned element_size, Extent extent, const Order& order) {
  if (element_size != 1 && element_size != 2 && element_size != 4) {
    throw ValueError(concat("a fill's elements have 1, 2 or 4 bytes, not ", element_size));
  }
  if (is_empty(extent)) return std::nullopt;
  Side target(to, extent, "a fill", true);
  if (auto fault = target.resolve()) return fault;
  Outcome outcome = target.check_streams(order);
  for (std::uint64_t z = 0; z < extent.depth; ++z) {
    for (std::uint64_t y = 0; y < extent.height; ++y) {
      for (std::uint64_t x = 0; x < extent.width;) {
        const Piece out = target.piece(target.row(y, z) + x, extent.width - x);
        std::uint64_t done = std::min<std::uint64_t>(out.size, 4);
        for (std::uint64_t i = 0; i < done; ++i)
          out.data[i] = static_cast<std::byte>(value >> (x + i) % element_size * 8);
        for (; done < out.size; done *= 2) std::memcpy(out.data + done, out.data, std::min(done, out.size - done));
        if (out.defined()) out.allocation->mark_written(out.offset, out.size);
        x += out.size;
      }
    }
  }
  return outcome;
}

}  // namespace cupola::emulator
