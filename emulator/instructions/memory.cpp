// The decoding of ld and st. Memory is moved in words, and smaller elements are packed into them.

#include "instructions/memory.hpp"

#include "cupola/support/text.hpp"
#include "execute/block.hpp"
#include "instructions/common.hpp"
#include "instructions/lanewise.hpp"
#include "program/linker.hpp"

namespace cupola::emulator {
namespace {

/// What ld and st have in common.
struct Transfer {
  Transfer(Decoder& d, unsigned address_operand) {
    const auto order = d.take_any({"weak", "volatile", "relaxed", address_operand == 0 ? "release" : "acquire"});
    is_atomic = order.value_or(0) != 0;
    if (order > 1U) mode.flags = take_scope(d) | (order == 3U ? kReleases : 0);
    mode.space = d.take_space();
    take_cache_hints(d, 2);
    const auto vector = d.take_any({"v2", "v4"});
    count = vector ? 2 << *vector : 1;
    mode.type = d.take_type(kMemoryTypes);
    bits = bits_of(mode.type);
    if (count * bits > 128) d.unsupported();
    mode.size = count * bits / 8;
    words = (mode.size + 3) / 4;
    symbol = d.symbol(d.operand(address_operand));
    if (!symbol || (symbol->kind != Symbol::Kind::parameter && symbol->space != Space::param)) {
      symbol = nullptr;
      return;
    }
    if (d.operand(address_operand).items.size() != 1) d.invalid("an address must stand in brackets");
    offset = d.operand(address_operand).items[0].value;
    if (offset >= symbol->size || mode.size > symbol->size - offset) d.invalid("it reaches outside the parameter");
    if (symbol->kind == Symbol::Kind::parameter && offset % 4 + std::min<unsigned>(mode.size, 4) > 4)
      d.invalid("it is misaligned");
  }

  Row parameter_row(unsigned word) const { return symbol->first_row + register_row(offset / 4 + word); }

  void emit(Decoder& d, Handler handler, unsigned address_operand, std::span<const Row> outputs,
            std::vector<Row> inputs) {
    const Pointer pointer = d.pointer(address_operand, mode.space);
    inputs.insert(inputs.begin(), {pointer.base.low, pointer.base.high});
    Op& op = d.emit(handler, outputs, inputs);
    op.mode = mode;
    op.mode.space = pointer.space;
    op.immediate = pointer.offset;
    op.role = outputs.empty() ? Role::store : Role::load;
  }

  Mode mode;
  bool is_atomic = false;
  unsigned count = 1;
  unsigned bits = 0;
  unsigned words = 0;
  /// The parameter that it names, if any, and the offset into that.
  const Symbol* symbol = nullptr;
  std::uint64_t offset = 0;
};

template <unsigned kSize>
const Op* read_parameter(Warp& warp, const Op& op) {
  std::uint32_t words[4] = {};
  copy_value(words, warp.block->grid.parameters.data + op.immediate, kSize ? kSize : op.mode.size);
  for (unsigned i = 0; i < (kSize ? kSize / 4 : op.outputs); ++i) broadcast(warp, op, i, words[i]);
  return op.next();
}

void decode_ld(Decoder& d) {
  Transfer transfer(d, 1);
  d.take_any({"ca", "cg", "cs", "lu", "cv"});
  d.take("nc");
  const Type type = transfer.mode.type;
  const Decoder::Operand& target = d.operand(0);
  const std::vector<Value> results = d.destinations(target, type, transfer.count);
  const auto width_of = [&](unsigned i) {
    return d.register_bits(target.items.empty() ? target : target.items[i], type);
  };
  bool is_direct = transfer.bits >= 32 || (transfer.count == 1 && !is_signed(type));
  for (unsigned i = 0; i < transfer.count; ++i) is_direct &= width_of(i) <= std::max(transfer.bits, 32U);

  std::vector<Row> words;
  unsigned position = 0;
  if (transfer.symbol && transfer.symbol->kind == Symbol::Kind::parameter) {
    for (unsigned i = 0; i < transfer.words; ++i) words.push_back(transfer.parameter_row(i));
    position = transfer.offset % 4 * 8;
    is_direct = false;
  } else {
    for (unsigned i = 0; is_direct && i < transfer.count; ++i) append_rows(words, results[i], type);
    while (words.size() < transfer.words) words.push_back(d.temporary());
    if (transfer.symbol) {
      const unsigned size = transfer.mode.size;
      const Handler handler = size == 4   ? vectorized<read_parameter<4>>()
                              : size == 8 ? vectorized<read_parameter<8>>()
                                          : read_parameter<0>;
      Op& op = d.emit(handler, words, {}, Flow::whole);
      op.mode = transfer.mode;
      op.immediate = transfer.symbol->value + transfer.offset;
    } else {
      transfer.emit(d, transfer.is_atomic ? load_atomically : load_handler(transfer.mode.size), 1, words, {});
    }
  }
  for (unsigned i = 0; !is_direct && i < transfer.count; ++i, position += transfer.bits) {
    if (is_wide(type)) {
      emit_move(d, type, results[i], {words[2 * i], words[2 * i + 1]});
    } else {
      emit_extract(d, results[i], width_of(i), words[position / 32], position % 32, transfer.bits, is_signed(type));
    }
  }
}

void decode_st(Decoder& d) {
  if (d.has("const")) d.invalid("constants cannot be written");
  Transfer transfer(d, 0);
  d.take_any({"wb", "cg", "cs", "wt"});
  const Type type = transfer.mode.type;
  std::vector<Row> words;
  unsigned position = 0;
  for (const Value value : d.sources(d.operand(1), type, transfer.count)) {
    if (position % 32 == 0) {
      append_rows(words, value, type);
    } else {
      words.back() = insert_field(d, words.back(), value.low, position % 32, transfer.bits);
    }
    position += transfer.bits;
  }
  if (!transfer.symbol) {
    return transfer.emit(d, transfer.is_atomic ? store_atomically : store_handler(transfer.mode.size), 0, {}, words);
  }
  if (transfer.symbol->kind != Symbol::Kind::parameter) d.invalid("a kernel's parameters cannot be written");
  if (position < 32) words[0] = insert_field(d, transfer.parameter_row(0), words[0], transfer.offset % 4 * 8, position);
  for (unsigned i = 0; i < transfer.words; ++i) emit_move(d, Type::b32, {transfer.parameter_row(i)}, {words[i]});
}

/// There are no caches to fill.
void decode_prefetch(Decoder& d) {
  const Space space = d.take_space();
  d.take_one({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
  d.pointer(0, space);
}

void decode_createpolicy(Decoder& d) {
  d.require("fractional");
  d.take_one({"L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"});
  d.take_any({"L2::evict_first", "L2::evict_unchanged"});
  const Type type = d.take_type(Type::b64);
  if (d.operand_count() > 1) d.source(1, Type::f32);
  emit_move(d, type, d.destination(0, type), {});
}

}  // namespace

std::uint16_t take_scope(Decoder& d) { return d.take_any({"cta", "gpu", "sys"}) == 0U ? kBlockScope : 0; }

void take_cache_hints(Decoder& d, unsigned policy) {
  d.take_any({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  d.take_any({"L2::64B", "L2::128B", "L2::256B"});
  if (d.take("L2::cache_hint")) d.source(policy, Type::b64);
}

Opcodes memory_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"ld", decode_ld},
                                        {"ldu", decode_ld},
                                        {"st", decode_st},
                                        {"prefetch", decode_prefetch},
                                        {"prefetchu", decode_prefetch},
                                        {"createpolicy", decode_createpolicy}};
  return kOpcodes;
}

}  // namespace cupola::emulator
