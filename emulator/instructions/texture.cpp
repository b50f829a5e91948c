// tex, tld4, txq, and suld, sust and suq. Their inputs are the object, three coordinates and a layer.

#include <algorithm>

#include "checks/divergence.hpp"
#include "cupola/support/text.hpp"
#include "execute/access.hpp"
#include "instructions/common.hpp"
#include "instructions/texture_sampling.hpp"

namespace cupola::emulator {
namespace {

using Operand = Decoder::Operand;

enum Input : std::uint8_t { kObject = 0, kCoordinates = 2, kLayer = 5, kRest = 6 };
enum class Boundary : std::uint8_t { trap, clamp, zero };

/// Calls `visit` for each active lane, with the object that it names.
template <class Visit>
const Op* for_each_object(Warp& warp, const Op& op, Visit visit) {
  std::uint64_t known = 0;
  std::optional<Texture> texture;
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const std::uint64_t handle = thread.defined64(kObject, "is used as a texture or surface");
    if (handle != std::exchange(known, handle)) texture = find_texture(handle);
    if (!texture)
      thread.fail(Fault::Kind::use_after_free, concat(hex(handle), " is no texture or surface, or was destroyed"));
    visit(thread, *texture);
  }
  return op.next();
}

std::uint32_t coordinate(const Thread& thread, unsigned input) {
  return thread.defined(input, "is used as a coordinate");
}

TexelIndex index_in(const Thread& thread, const Texture& texture) {
  TexelIndex index{};
  for (unsigned i = 0; i < 3; ++i) index[i] = static_cast<std::int32_t>(coordinate(thread, kCoordinates + i));
  index[2] += static_cast<std::int64_t>(std::min<std::uint64_t>(coordinate(thread, kLayer), texture.extent.depth - 1));
  return index;
}

/// `mode.variant` is the number of axes.
TexturePoint point_in(const Thread& thread) {
  TexturePoint point{.axes = thread.op.mode.variant, .layer = coordinate(thread, kLayer)};
  for (unsigned i = 0; i < 3; ++i) point.coordinates[i] = std::bit_cast<float>(coordinate(thread, kCoordinates + i));
  return point;
}

void set_channels(const Thread& thread, const Words& channels) {
  for (unsigned i = 0; i < 4; ++i) thread.set(i, channels[i]);
}

const Op* read_texture(Warp& warp, const Op& op) {
  return for_each_object(warp, op, [&](const Thread& thread, const Texture& texture) {
    if (op.mode.from == Type::s32) return set_channels(thread, fetch_texel(thread, texture, index_in(thread, texture)));
    set_channels(thread, sample(thread, texture, point_in(thread), std::bit_cast<float>(coordinate(thread, kRest))));
  });
}

const Op* gather_texture(Warp& warp, const Op& op) {
  return for_each_object(warp, op, [&](const Thread& thread, const Texture& texture) {
    set_channels(thread, gather_texels(thread, texture, point_in(thread), op.immediate));
  });
}

const Op* query_size(Warp& warp, const Op& op) {
  return for_each_object(warp, op, [&](const Thread& thread, const Texture& texture) {
    const std::uint64_t sizes[] = {texture.extent.width, texture.extent.height, texture.extent.depth};
    thread.set(0, {static_cast<std::uint32_t>(sizes[op.immediate])});
  });
}

/// A surface's x counts bytes. Nothing if the access is outside, and is to be dropped.
std::optional<Place> locate_in_surface(const Thread& thread, const Texture& surface, bool writes) {
  const unsigned size = thread.op.mode.size;
  const auto boundary = static_cast<Boundary>(thread.op.immediate);
  const std::uint64_t sizes[] = {surface.extent.width * texel_size(surface), surface.extent.height,
                                 surface.extent.depth};
  TexelIndex index = index_in(thread, surface);
  for (unsigned axis = 0; axis < 3; ++axis) {
    const std::int64_t last = static_cast<std::int64_t>(sizes[axis]) - (axis == 0 ? size : 1);
    if (index[axis] >= 0 && index[axis] <= last) continue;
    if (boundary == Boundary::zero) return std::nullopt;
    if (boundary == Boundary::trap) {
      thread.fail(Fault::Kind::out_of_bounds,
                  concat("out-of-bounds ", writes ? "write" : "read", " at (", index[0], ", ", index[1], ", ", index[2],
                         ") of a surface of ", sizes[0], " bytes by ", sizes[1], " by ", sizes[2]));
    }
    index[axis] = index[axis] < 0 ? 0 : last;
  }
  const Pitched& memory = surface.memory;
  const Address address = memory.address + index[0] + index[1] * memory.row_pitch + index[2] * memory.slice_pitch;
  return locate(thread, Space::global, address, size, writes);
}

const Op* load_surface(Warp& warp, const Op& op) {
  const unsigned bits = std::min(bits_of(op.mode.type), 32U);
  return for_each_object(warp, op, [&](const Thread& thread, const Texture& surface) {
    const auto place = locate_in_surface(thread, surface, false);
    const Words value = place ? load(thread, *place, op.mode.size) : Words{};
    for (unsigned i = 0; i < op.outputs; ++i) {
      const Word& word = value[i * bits / 32];
      const auto field = [&](std::uint32_t whole) -> std::uint32_t { return whole >> i * bits % 32 & low_bits(bits); };
      thread.set(i, {field(word.bits), field(word.undefined), word.origin});
    }
  });
}

const Op* store_surface(Warp& warp, const Op& op) {
  const unsigned bits = std::min(bits_of(op.mode.type), 32U);
  if (warp.is_checked) note_store(warp, op);
  return for_each_object(warp, op, [&](const Thread& thread, const Texture& surface) {
    Words value;
    for (unsigned i = 0; kRest + i < op.inputs; ++i) {
      const Word part = thread.word(kRest + i);
      const auto field = [&](std::uint32_t whole) -> std::uint32_t {
        return (whole & low_bits(bits)) << i * bits % 32;
      };
      Word& word = value[i * bits / 32];
      word = {word.bits | field(part.bits), word.undefined | field(part.undefined), std::max(word.origin, part.origin)};
    }
    if (const auto place = locate_in_surface(thread, surface, true)) store(thread, *place, op.mode.size, value);
  });
}

const Operand& bracketed(Decoder& d, unsigned index, std::size_t count) {
  const Operand& operand = d.operand(index);
  if (operand.kind != Operand::Kind::address || operand.items.size() != count) d.unsupported();
  return operand;
}

std::vector<Row> object_rows(Decoder& d, const Operand& address) {
  const Value object = d.source(address.items[0], Type::u64);
  return {object.low, object.high};
}

/// Takes the geometry, whose axes go in `mode`, and reads `[object, coordinates]`. Those have the type `mode.from`.
std::vector<Row> take_coordinates(Decoder& d, unsigned index, Mode& mode) {
  const unsigned geometry = d.take_one({"1d", "2d", "3d", "a1d", "a2d"});
  const unsigned is_layered = geometry / 3;
  mode.variant = geometry % 3 + 1;
  const Operand& address = bracketed(d, index, 2);
  const Operand& given = address.items[1];
  const std::span items = given.kind == Operand::Kind::vector ? std::span(given.items) : std::span(&given, 1);
  if (items.size() < is_layered + mode.variant) d.invalid("it has too few coordinates");
  std::vector<Row> rows = object_rows(d, address);
  for (unsigned i = 0; i < 3; ++i)
    rows.push_back(i < mode.variant ? d.source(items[is_layered + i], mode.from).low : kZero);
  rows.push_back(is_layered ? d.source(items[0], Type::u32).low : kZero);
  return rows;
}

void decode_tex(Decoder& d) {
  const bool gathers = d.opcode() == "tld4";
  const unsigned channel = gathers ? d.take_one({"r", "g", "b", "a"}) : 0;
  const bool has_level = !gathers && d.take_any({"base", "level"}) == 1;
  d.require("v4");
  Mode mode{.type = d.take_type({Type::u32, Type::s32, Type::f32})};
  mode.from = d.take_type(gathers || has_level ? Type::f32 : Types{Type::s32, Type::f32});
  std::vector<Row> inputs = take_coordinates(d, 1, mode);
  inputs.push_back(has_level ? d.source(2, Type::f32).low : kZero);
  if (d.operand(0).kind == Operand::Kind::pair) d.unsupported();
  std::vector<Row> outputs;
  for (const Value each : d.destinations(d.operand(0), mode.type, 4)) outputs.push_back(each.low);
  Op& op = d.emit(gathers ? gather_texture : read_texture, outputs, inputs);
  op.mode = mode;
  op.immediate = channel;
}

void decode_surface_access(Decoder& d) {
  const bool writes = d.opcode() == "sust";
  d.require("b");
  const auto vector = d.take_any({"v2", "v4"});
  const unsigned count = vector ? 2U << *vector : 1;
  Mode mode{.type = d.take_type(kBitTypes | Type::b8), .from = Type::s32};
  mode.size = count * bits_of(mode.type) / 8;
  if (mode.size > sizeof(std::uint32_t) * std::tuple_size_v<Words>) d.unsupported();
  std::vector<Row> inputs = take_coordinates(d, writes ? 0 : 1, mode);
  std::vector<Row> outputs;
  for (const Value each :
       writes ? d.sources(d.operand(1), mode.type, count) : d.destinations(d.operand(0), mode.type, count)) {
    append_rows(writes ? inputs : outputs, each, mode.type);
  }
  Op& op = d.emit(writes ? store_surface : load_surface, outputs, inputs);
  op.mode = mode;
  op.immediate = d.take_one({"trap", "clamp", "zero"});
}

void decode_query(Decoder& d) {
  const unsigned axis = d.take_one({"width", "height", "depth"});
  d.take_type(Type::b32);
  const std::vector<Row> inputs = object_rows(d, bracketed(d, 1, 1));
  d.emit(query_size, std::array{d.destination(0, Type::b32).low}, inputs).immediate = axis;
}

}  // namespace

Opcodes texture_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"tex", decode_tex},
                                        {"tld4", decode_tex},
                                        {"txq", decode_query},
                                        {"suld", decode_surface_access},
                                        {"sust", decode_surface_access},
                                        {"suq", decode_query}};
  return kOpcodes;
}

}  // namespace cupola::emulator
