// mov, the conversions of addresses, and the special registers.

#include <algorithm>

#include "execute/access.hpp"
#include "instructions/common.hpp"
#include "instructions/lanewise.hpp"
#include "program/function_builder.hpp"

namespace cupola::emulator {
namespace {

template <unsigned kCount>
const Op* move_rows(Warp& warp, const Op& op) {
  for (unsigned i = 0; i < kCount; ++i) {
    const Operands<uint32_t> to(warp, op.rows + i);
    const Operands<uint32_t> from(warp, op.rows + kCount + i);
    CUPOLA_EACH_LANE
    for (unsigned lane = 0; lane < kLanes; ++lane) to.set(lane, from[lane], warp.enabled[lane]);
  }
  return op.next();
}

const Op* read_uniform(Warp& warp, const Op& op) { return broadcast(warp, op, 0, warp.block->uniforms[op.immediate]); }
const Op* read_warp_index(Warp& warp, const Op& op) { return broadcast(warp, op, 0, warp.index); }
const Op* read_active_mask(Warp& warp, const Op& op) { return broadcast(warp, op, 0, warp.active); }

/// The clock runs at 1 GHz.
const Op* read_clock(Warp& warp, const Op& op) {
  const uint64_t now = nanoseconds();
  ++warp.polls;
  broadcast(warp, op, 0, now);
  return broadcast(warp, op, 1, now >> 32);
}

/// Whether a generic address is that of a constant. Only the module knows.
const Op* test_constant(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Address address = Operands<uint64_t>(warp, op.rows + 1)[lane];
    const auto holds = [&](const Global& each) { return each.is_constant && address - each.address < each.size; };
    warp.output(op, 0)[lane] = std::ranges::any_of(warp.block->grid.program.globals, holds) ? ~0U : 0;
  }
  return op.next();
}

void decode_unpack(Decoder& d, Type type) {
  const unsigned count = d.operand(0).items.size();
  if ((count != 2 && count != 4) || bits_of(type) / count < 8) d.invalid("it cannot be split so");
  const unsigned bits = bits_of(type) / count;
  const Value whole = d.source(1, type);
  const std::vector<Value> parts = d.destinations(d.operand(0),
                                                  bits == 32   ? Type::b32
                                                  : bits == 16 ? Type::b16
                                                               : Type::b8,
                                                  count);
  for (unsigned i = 0; i < count; ++i)
    emit_extract(d, parts[i], bits, i * bits < 32 ? whole.low : whole.high, i * bits % 32, bits, false);
}

void decode_pack(Decoder& d, Type type) {
  const unsigned count = d.operand(1).items.size();
  if ((count != 2 && count != 4) || bits_of(type) / count < 8) d.invalid("it cannot be packed so");
  const unsigned bits = bits_of(type) / count;
  const std::vector<Value> parts = d.sources(d.operand(1),
                                             bits == 32   ? Type::b32
                                             : bits == 16 ? Type::b16
                                                          : Type::b8,
                                             count);
  Value whole;
  for (unsigned i = 0; i < count; ++i) {
    Row& word = i * bits < 32 ? whole.low : whole.high;
    word = bits == 32 ? parts[i].low : insert_field(d, word, parts[i].low, i * bits % 32, bits);
  }
  emit_move(d, type, d.destination(0, type), whole);
}

void decode_mov(Decoder& d) {
  const Type type = d.take_type(kRegisterTypes | Type::pred);
  if (const auto vector = d.take_any({"v2", "v4"})) {
    std::vector<Value> values = d.sources(d.operand(1), type, 2 << *vector);
    for (Value& each : values) {
      const Value source = std::exchange(each, d.temporary(type));
      emit_move(d, type, each, source);
    }
    const std::vector<Value> results = d.destinations(d.operand(0), type, values.size());
    for (std::size_t i = 0; i < values.size(); ++i) emit_move(d, type, results[i], values[i]);
    return;
  }
  const auto is_split = [&](unsigned index) {
    return d.operand(index).kind == Decoder::Operand::Kind::vector && d.operand(index).items.size() != 1;
  };
  if (kBitTypes.has(type) && is_split(0)) return decode_unpack(d, type);
  if (kBitTypes.has(type) && is_split(1)) return decode_pack(d, type);
  const Value value = d.sources(d.operand(1), type, 1)[0];
  const Value result = d.destinations(d.operand(0), type, 1)[0];
  // Old code reads special registers in 16 bits.
  if (bits_of(type) == 16 && !d.symbol(d.operand(1))) return emit_extract(d, result, 16, value.low, 0, 16, false);
  emit_move(d, type, result, value);
}

void decode_cvta(Decoder& d) {
  const bool is_to_space = d.take("to");
  const Space space = d.take_space();
  if (space == Space::generic) d.unsupported();
  const Type type = d.take_type(Type::u64);
  Value address = d.source(1, type);
  if (space != Space::global) address.high = is_to_space ? kZero : d.constant(window_of(space));
  emit_move(d, type, d.destination(0, type), address);
}

void decode_isspacep(Decoder& d) {
  const bool is_constant = d.has("const");
  const Space space = d.take_space();
  if (space == Space::generic) d.unsupported();
  const Value address = d.source(1, Type::u64);
  const Row result = d.destination(0, Type::pred).low;
  if (space != Space::global) {
    d.emit(equal_handler(), {result}, {address.high, d.constant(window_of(space)), kZero}, Flow::whole);
    return;
  }
  const Value in_constant{is_constant ? result : d.temporary()};
  d.emit(test_constant, {in_constant.low}, {address.low, address.high}, Flow::whole);
  if (is_constant) return;
  const ScalarFunction is_global = [](const Scalars& x) -> uint64_t {
    return !x.b && (space_of(x.a) == Space::global || space_of(x.a) == Space::param) ? ~0ULL : 0;
  };
  d.emit_scalar(is_global, {}, {result}, {address, in_constant}, Flow::whole);
}

void decode_activemask(Decoder& d) {
  d.emit(read_active_mask, {d.destination(0, d.take_type(Type::b32)).low}, {}, Flow::whole).role = Role::varying;
}

std::optional<uint32_t> lane_constant(std::string_view name, unsigned lane) {
  if (name == "%laneid") return lane;
  if (name == "%lanemask_eq") return 1U << lane;
  if (name == "%lanemask_lt") return low_bits(lane);
  if (name == "%lanemask_le") return low_bits(lane + 1);
  if (name == "%lanemask_gt") return ~low_bits(lane + 1);
  if (name == "%lanemask_ge") return ~low_bits(lane);
  if (name == "%nwarpid") return 64;
  return std::nullopt;
}

std::optional<unsigned> find_uniform(std::string_view name, std::size_t axis) {
  constexpr std::pair<std::string_view, Uniform> kUniforms[] = {{"%ntid", Uniform::block_size},
                                                                {"%ctaid", Uniform::block_index},
                                                                {"%nctaid", Uniform::grid_size},
                                                                {"%smid", Uniform::multiprocessor},
                                                                {"%nsmid", Uniform::multiprocessors},
                                                                {"%dynamic_smem_size", Uniform::dynamic_shared_bytes},
                                                                {"%total_smem_size", Uniform::total_shared_bytes},
                                                                {"%envreg1", Uniform::workspace_high},
                                                                {"%envreg2", Uniform::workspace_low},
                                                                {"%gridid", Uniform::grid_id}};
  for (const auto& [known, uniform] : kUniforms) {
    const bool has_axes = uniform < Uniform::multiprocessor;
    if (known == name && has_axes == (axis < 3)) return static_cast<unsigned>(uniform) + (has_axes ? axis : 0);
  }
  return std::nullopt;
}

}  // namespace

void emit_move(Decoder& d, Type type, Value to, Value from) {
  d.emit(is_wide(type) ? vectorized<move_rows<2>>() : vectorized<move_rows<1>>(), type, to, {from}, Flow::copy);
}

std::optional<Value> read_special_register(Decoder& d, std::string_view name) {
  std::size_t axis = SIZE_MAX;
  if (name.size() > 2 && name[name.size() - 2] == '.') axis = std::string_view("xyz").find(name.back());
  if (axis < 3) name.remove_suffix(2);
  if (name == "%tid" && axis < 3) return Value{kThreadIndex + register_row(axis)};
  if (const auto uniform = find_uniform(name, axis)) {
    d.builder.linker.program().reads_workspace |= *uniform == static_cast<unsigned>(Uniform::workspace_low);
    const Row result = d.temporary();
    Op& op = d.emit(vectorized<read_uniform>(), {result}, {}, Flow::whole);
    op.immediate = *uniform;
    if (name == "%ctaid" || name == "%smid") op.role = Role::varying;
    return Value{result};
  }
  if (axis < 3) return std::nullopt;
  if (name == "%reserved_smem_offset_1") {
    d.builder.function.shared_slots.insert(kReservedSharedSlot);
    return Value{d.constant(shared_address(kReservedSharedSlot))};
  }
  if (name == "%warpid") return Value{d.compute(read_warp_index, {}, Flow::whole)};
  if (lane_constant(name, 0)) {
    Lanes values;
    for (unsigned lane = 0; lane < kLanes; ++lane) values[lane] = *lane_constant(name, lane);
    return Value{d.constant(values)};
  }
  const bool is_high = name == "%clock_hi" || name == "%globaltimer_hi";
  const bool is_whole = name == "%clock64" || name == "%globaltimer";
  if (!is_high && !is_whole && name != "%clock" && name != "%globaltimer_lo") return std::nullopt;
  const Value now = d.temporary(Type::u64);
  d.emit(read_clock, {now.low, now.high}, {}, Flow::whole).role = Role::clock;
  return is_whole ? now : Value{is_high ? now.high : now.low};
}

Opcodes move_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"mov", decode_mov}, {"cvta", decode_cvta}, {"isspacep", decode_isspacep}, {"activemask", decode_activemask}};
  return kOpcodes;
}

}  // namespace cupola::emulator
