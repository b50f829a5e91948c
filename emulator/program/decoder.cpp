#include "program/decoder.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "instructions/common.hpp"
#include "program/function_builder.hpp"

namespace cupola::emulator {
namespace {

using Kind = syntax::Operand::Kind;

Value element_of(const Symbol& symbol, unsigned index, Row no_high) {
  const bool has_high = is_wide(symbol.type);
  const Row low = symbol.first_row + register_row(has_high ? 2 * index : index);
  return {low, has_high ? low + register_row(1) : no_high};
}

}  // namespace

Decoder::Decoder(FunctionBuilder& builder, const syntax::Instruction& instruction)
    : builder(builder), instruction_(instruction), modifiers_(split(instruction.form, '.')) {
  opcode_ = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
}

void Decoder::decode() {
  const DecodeFunction function = find_opcode(opcode_);
  if (!function) unsupported();
  function(*this);
  if (!modifiers_.empty()) {
    builder.fail(LoadError::Kind::unsupported,
                 concat("the emulated GPU does not support .", modifiers_[0], " in ", instruction_.form));
  }
  if (operands_used_ != operand_count()) {
    builder.fail(LoadError::Kind::unsupported, concat("the emulated GPU does not support ", instruction_.form, " with ",
                                                      operand_count(), " operands"));
  }
}

void Decoder::invalid(const std::string& problem) const {
  builder.fail(LoadError::Kind::invalid, concat(instruction_.form, ": ", problem));
}

void Decoder::unsupported() const {
  builder.fail(LoadError::Kind::unsupported, concat("the emulated GPU does not support ", instruction_.form));
}

bool Decoder::has(std::string_view modifier) const { return std::ranges::count(modifiers_, modifier) != 0; }

bool Decoder::take(std::string_view modifier) { return take_any({modifier}).has_value(); }

std::optional<unsigned> Decoder::take_any(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) return std::nullopt;
  const auto position = std::ranges::find(modifiers, *found) - modifiers.begin();
  modifiers_.erase(found);
  return position;
}

unsigned Decoder::take_one(std::initializer_list<std::string_view> modifiers) {
  const auto position = take_any(modifiers);
  if (!position) unsupported();
  return *position;
}

Type Decoder::next_type() const {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = find_type(modifier)) return *type;
  }
  unsupported();
}

Type Decoder::take_type(Types allowed) {
  const Type type = next_type();
  if (!allowed.has(type)) unsupported();
  take(kTypeNames[static_cast<unsigned>(type)]);
  return type;
}

std::optional<Rounding> Decoder::take_rounding() {
  const auto position = take_any({"rn", "rz", "rm", "rp"});
  return position ? std::optional(static_cast<Rounding>(*position)) : std::nullopt;
}

Space Decoder::take_space() {
  if (take_any({"global", "const"})) return Space::global;
  if (take_any({"shared", "shared::cta"})) return Space::shared;
  if (take_any({"param", "param::entry", "param::func"})) return Space::param;
  return take("local") ? Space::local : Space::generic;
}

const syntax::Operand& Decoder::operand(unsigned index) {
  if (index >= operand_count()) invalid("it has too few operands");
  operands_used_ = std::max<std::size_t>(operands_used_, index + 1);
  return instruction_.operands[index];
}

const Symbol* Decoder::symbol(const Operand& operand) {
  const Operand& named = operand.kind == Kind::address && operand.items.size() == 1 ? operand.items[0] : operand;
  return named.kind == Kind::name ? builder.find(named.name.substr(0, named.name.find('.'))) : nullptr;
}

std::optional<Value> Decoder::find_register(const Operand& operand, Type type, bool is_written) {
  const Symbol* found = operand.kind == Kind::name ? symbol(operand) : nullptr;
  if (!found || found->kind != Symbol::Kind::registers) return std::nullopt;
  std::size_t index = 0;
  if (const std::size_t dot = operand.name.find('.'); dot != std::string_view::npos || found->vector_size > 1) {
    index = dot + 2 == operand.name.size() ? std::string_view("xyzwrgba").find(operand.name.back()) : SIZE_MAX;
    if (index == SIZE_MAX || index % 4 >= found->vector_size)
      invalid(concat(operand.name, " is not a scalar register"));
  }
  if ((found->type == Type::pred) != (type == Type::pred) || bits_of(found->type) < bits_of(type)) {
    invalid(concat(operand.name, " cannot hold a .", kTypeNames[static_cast<unsigned>(type)]));
  }
  Value value = element_of(*found, index % 4, is_written ? kSink : kZero);
  if (!is_written && !is_wide(type)) value.high = kZero;
  return value;
}

Value Decoder::address_of(const Symbol& symbol, const Operand& operand) {
  if (symbol.kind == Symbol::Kind::external) {
    if (operand.name.starts_with("__cudaCDP")) {
      builder.fail(LoadError::Kind::unsupported, "the emulated GPU does not support kernels that launch kernels");
    }
    builder.fail(LoadError::Kind::unresolved, concat(demangle(std::string(operand.name)), " is not defined"));
  }
  if (symbol.kind == Symbol::Kind::parameter) invalid(concat(operand.name, " has no address"));
  if (symbol.kind == Symbol::Kind::function) {
    builder.linker.program().functions[symbol.value].is_address_taken = true;
    return constant64(function_address(symbol.value));
  }
  if (symbol.space == Space::shared) {
    const std::uint32_t slot = symbol.value >> kSharedSlotBits;
    builder.function.shared_slots.insert(slot);
    if (slot == kDynamicSharedSlot) builder.function.dynamic_shared_name = demangle(std::string(operand.name));
  }
  const Value address = constant64(symbol.value + operand.value);
  if (symbol.space != Space::local) return address;
  return {compute(add_handler(Type::u32), {kFrame, address.low}, Flow::integer)};
}

Value Decoder::source(const Operand& operand, Type type) {
  if (operand.kind != Kind::name) {
    const auto bits = literal_bits(operand, type);
    if (!bits) invalid(concat("an operand is not a .", kTypeNames[static_cast<unsigned>(type)]));
    return constant64(*bits);
  }
  if (operand.is_negated && type != Type::pred) invalid("only a predicate can be negated");
  if (const auto value = find_register(operand, type, false)) {
    if (operand.is_negated) return {compute(logic_handler(Logic::exclusive), {value->low, constant(~0U)}, Flow::bits)};
    if (operand.value == 0) return *value;
    const Value sum = temporary(type);
    emit(add_handler(type), type, sum, {*value, constant64(operand.value)}, Flow::integer);
    return {sum.low, is_wide(type) ? sum.high : kZero};
  }
  if (const Symbol* found = symbol(operand)) {
    if (found->space == Space::global && !is_wide(type))
      invalid(concat("the address of ", operand.name, " has 64 bits"));
    return address_of(*found, operand);
  }
  const auto special = read_special_register(*this, operand.name);
  if (!special) {
    builder.fail(LoadError::Kind::unsupported,
                 concat(operand.name, " is not declared, and is no special register that the emulated GPU supports"));
  }
  return *special;
}

Value Decoder::destination(const Operand& operand, Type type) {
  if (operand.kind == Kind::name && operand.name == "_") return {kSink, kSink};
  const auto value = find_register(operand, type, true);
  if (!value || operand.is_negated || operand.value != 0) invalid("its result must go to a declared register");
  return *value;
}

std::pair<Value, Row> Decoder::destination_and_predicate(unsigned index, Type type) {
  const Operand& both = operand(index);
  if (both.kind != Kind::pair) return {destination(both, type), kSink};
  return {destination(both.items[0], type), destination(both.items[1], Type::pred).low};
}

unsigned Decoder::register_bits(const Operand& operand, Type type) {
  const Symbol* found = symbol(operand);
  return bits_of(found ? found->type : type);
}

bool Decoder::is_predicate(const Operand& operand) {
  const Symbol* found = symbol(operand);
  return found && found->type == Type::pred;
}

std::vector<Value> Decoder::members(const Operand& operand, Type type, unsigned count, bool is_written) {
  const auto one = [&](const Operand& each) { return is_written ? destination(each, type) : source(each, type); };
  if (operand.kind != Kind::vector && count == 1) return {one(operand)};
  std::vector<Value> result;
  if (operand.kind == Kind::vector) {
    for (const Operand& each : operand.items) result.push_back(one(each));
  } else if (const Symbol* found = symbol(operand); found && bits_of(found->type) == bits_of(type)) {
    for (unsigned i = 0; i < found->vector_size; ++i)
      result.push_back(element_of(*found, i, is_written ? kSink : kZero));
  }
  if (result.size() != count) invalid(concat("an operand must have ", count, " members"));
  return result;
}

std::vector<Value> Decoder::sources(const Operand& operand, Type type, unsigned count) {
  return members(operand, type, count, false);
}

std::vector<Value> Decoder::destinations(const Operand& operand, Type type, unsigned count) {
  return members(operand, type, count, true);
}

std::uint64_t Decoder::literal(unsigned index) {
  if (operand(index).kind != Kind::integer) invalid(concat("operand ", index + 1, " must be a constant"));
  return operand(index).value;
}

Pointer Decoder::pointer(unsigned index, Space space) {
  const Operand& address = operand(index);
  if (address.kind != Kind::address || address.items.size() != 1) invalid("an address must stand in brackets");
  Operand base = address.items[0];
  Pointer result{.offset = std::exchange(base.value, 0), .space = space};
  if (base.kind == Kind::integer) return result;
  const Symbol* found = symbol(base);
  if (found && found->kind == Symbol::Kind::variable) {
    const bool is_moved_parameter = space == Space::param && found->space == Space::local;
    if (space != Space::generic && space != found->space && !is_moved_parameter) {
      invalid(concat(base.name, " is in another state space"));
    }
    result.space = found->space;
  } else if (space == Space::param && !builder.function.is_kernel) {
    result.space = Space::local;
  }
  const bool is_short =
      result.space > Space::global || (found && found->kind == Symbol::Kind::registers && !is_wide(found->type));
  result.base = source(base, is_short ? Type::u32 : Type::u64);
  return result;
}

Row Decoder::temporary() { return builder.new_rows(1); }
Row Decoder::constant(std::uint32_t value) { return builder.linker.constant(value); }
Row Decoder::constant(const Lanes& values) { return builder.linker.constant(values); }

Op& Decoder::emit(Handler handler, std::span<const Row> outputs, std::span<const Row> inputs, Flow flow) {
  return builder.emit(handler, outputs, inputs, flow);
}

void Decoder::emit(Handler handler, Type type, Value result, std::initializer_list<Value> operands, Flow flow) {
  std::vector<Row> inputs;
  for (const Value each : operands) append_rows(inputs, each, type);
  emit(handler, std::span<const Row>(std::array{result.low, result.high}).first(is_wide(type) ? 2 : 1), inputs, flow);
}

void Decoder::emit_scalar(ScalarFunction function, Mode mode, Value result, std::initializer_list<Value> operands,
                          Flow flow) {
  std::vector<Row> inputs;
  for (const Value each : operands) append_rows(inputs, each, Type::b64);
  const std::array outputs{result.low, result.high};
  Op& op = emit(run_scalar, std::span(outputs).first(is_wide(mode.type) ? 2 : 1), inputs, flow);
  op.scalar = function;
  op.mode = mode;
}

Row Decoder::compute(Handler handler, Rows32 inputs, Flow flow) {
  const Row result = temporary();
  emit(handler, {result}, inputs, flow);
  return result;
}

}  // namespace cupola::emulator
