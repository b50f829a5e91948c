// The variables of a module: their sizes, their memory and their initial values.

#include <algorithm>
#include <cstring>

#include "cupola/support/text.hpp"
#include "memory/region.hpp"
#include "program/linker.hpp"

namespace cupola::emulator {
namespace {

using Kind = syntax::Operand::Kind;

constexpr std::uint64_t kMaxParameterBytes = 32764;
constexpr std::uint64_t kMaxVariableBytes = std::uint64_t{16} << 30;

/// Without the function that a static variable is declared in.
std::string variable_name(std::string_view symbol) {
  const std::string name = readable_name(std::string(symbol));
  const std::size_t scope = symbol.starts_with("_ZZ") ? name.rfind("::") : std::string::npos;
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

}  // namespace

void Unit::fail(LoadError::Kind kind, std::uint32_t line, const std::string& problem) const {
  throw LoadError(kind, concat(*name, ", line ", line, ": ", problem));
}

void Unit::fail(const std::string& problem) const {
  throw LoadError(LoadError::Kind::invalid, concat(*name, problem.starts_with("line") ? ", " : ": ", problem));
}

Type Unit::type_of(const syntax::Variable& variable) const {
  const auto type = find_type(variable.type);
  if (!type || bits_of(*type) < 8) {
    fail(LoadError::Kind::unsupported, variable.line,
         concat("the emulated GPU does not support the type .", variable.type, " of ", variable.name));
  }
  return *type;
}

std::uint64_t Unit::size_of(const syntax::Variable& variable) const {
  return variable.elements * variable.vector_size * (bits_of(type_of(variable)) / 8);
}

std::uint32_t Unit::alignment_of(const syntax::Variable& variable) const {
  return std::max(variable.alignment, variable.vector_size * bits_of(type_of(variable)) / 8);
}

std::optional<std::uint64_t> literal_bits(const syntax::Operand& literal, Type type) {
  if (literal.kind == Kind::integer) {
    if (type == Type::pred) return literal.value ? ~0U : 0;
    return is_float(type) ? std::nullopt : std::optional(literal.value & low_bits(bits_of(type)));
  }
  if ((literal.kind != Kind::f32 && literal.kind != Kind::f64) || bits_of(type) < 32 || type == Type::pred) {
    return std::nullopt;
  }
  if (is_wide(type) == (literal.kind == Kind::f64)) return literal.value;
  if (is_wide(type)) {
    return std::bit_cast<std::uint64_t>(double{std::bit_cast<float>(static_cast<std::uint32_t>(literal.value))});
  }
  return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(literal.value)));
}

std::vector<KernelParameter> lay_out_parameters(const Unit& unit, const syntax::Function& kernel) {
  std::vector<KernelParameter> result;
  std::uint64_t end = 0;
  for (const syntax::Variable& each : kernel.parameters) {
    const std::uint64_t offset = round_up(end, unit.alignment_of(each));
    end = offset + unit.size_of(each);
    if (end > kMaxParameterBytes) {
      unit.fail(LoadError::Kind::invalid, each.line,
                concat("the parameters of ", kernel.name, " take more than ", kMaxParameterBytes, " bytes"));
    }
    result.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(end - offset)});
  }
  return result;
}

Symbol Linker::define(const Unit& unit, const syntax::Variable& variable) {
  const auto fail = [&](const std::string& problem) { unit.fail(LoadError::Kind::invalid, variable.line, problem); };
  Symbol symbol{.kind = Symbol::Kind::variable, .size = unit.size_of(variable)};
  const bool is_shared = variable.space == "shared";
  const bool is_constant = variable.space == "const";
  if (!is_shared && !is_constant && variable.space != "global") {
    fail(concat(variable.name, " cannot be declared .", variable.space, " here"));
  }
  if (const std::uint64_t limit = is_shared ? kMaxSharedBytes : kMaxVariableBytes; symbol.size > limit) {
    fail(concat(variable.name, " takes more than ", format_bytes(limit)));
  }
  if (is_shared) {
    symbol.space = Space::shared;
    symbol.value = shared_address(kDynamicSharedSlot);
    if (variable.elements == 0) return symbol;
    if (program_.shared.size() >> (32 - kSharedSlotBits)) fail("there are too many shared variables");
    symbol.value = shared_address(program_.shared.size());
    program_.shared.push_back({concat("shared variable ", variable_name(variable.name)),
                               static_cast<std::uint32_t>(symbol.size), unit.alignment_of(variable)});
    return symbol;
  }
  symbol.space = Space::global;
  symbol.value = allocate(std::max<std::uint64_t>(symbol.size, 1),
                          {.kind = variable.is_managed ? MemoryKind::managed : MemoryKind::variable,
                           .name = concat(is_constant ? "constant " : "variable ", variable_name(variable.name)),
                           .device = device_,
                           .access = {.write = is_constant ? 0 : ~0U}});
  program_.globals.push_back({std::string(variable.name), symbol.value, symbol.size, is_constant, variable.is_managed});
  return symbol;
}

std::uint64_t Linker::initial_value(const Unit& unit, const syntax::Variable& variable,
                                    const syntax::Operand& operand) {
  if (operand.kind != Kind::name) {
    const auto bits = literal_bits(operand, operand.byte ? Type::b64 : unit.type_of(variable));
    if (!bits) {
      unit.fail(LoadError::Kind::invalid, variable.line, concat(variable.name, " has a value of another type"));
    }
    return *bits;
  }
  const auto found = unit.symbols.find(operand.name);
  if (found == unit.symbols.end() || found->second.kind == Symbol::Kind::external) {
    unit.fail(LoadError::Kind::unresolved, variable.line, concat(operand.name, " is not defined"));
  }
  const Symbol& target = found->second;
  if (target.kind == Symbol::Kind::function) {
    program_.functions[target.value].is_address_taken = true;
    return function_address(target.value);
  }
  if (target.space == Space::shared) {
    unit.fail(LoadError::Kind::invalid, variable.line, concat(operand.name, " has no address before a launch"));
  }
  return target.value + operand.value;
}

void Linker::initialize(const Unit& unit, const syntax::Variable& variable, const Symbol& symbol) {
  if (symbol.space != Space::global) return;
  const auto allocation = allocation_at(symbol.value);
  // All of it counts as written: what has no initial value is zero.
  allocation->mark_written(0, allocation->size);
  const unsigned size = bits_of(unit.type_of(variable)) / 8;
  std::byte* next = allocation->data;
  std::vector<syntax::Operand> values;
  try {
    values = syntax::parse_initializer(variable);
  } catch (const ValueError& error) {
    unit.fail(error.what());
  }
  for (const syntax::Operand& operand : values) {
    std::uint64_t value = initial_value(unit, variable, operand);
    if (operand.byte) value = value >> *operand.byte * 8 & 0xFF;
    std::memcpy(next, &value, size);
    next += size;
  }
}

}  // namespace cupola::emulator
