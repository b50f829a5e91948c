#include "ptx/instructions.hpp"

#include <algorithm>
#include <utility>

namespace cupola::ptx {

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

InstructionReader::InstructionReader(const syntax::Function& function) : body_(syntax::parse_body(function)) {
  for (const auto* list : {&function.parameters, &function.results}) {
    for (const syntax::Variable& parameter : *list) {
      by_name_[parameter.name] = variables_.size();
      variables_.push_back({parameter.name, true});
    }
  }
}

std::uint32_t InstructionReader::variable(std::string_view name) {
  const auto [entry, is_new] = by_name_.try_emplace(name, variables_.size());
  if (is_new) variables_.push_back({name});
  return entry->second;
}

// Each call has a block that declares "param0" anew.
void InstructionReader::declare_parameter(std::string_view name) {
  hidden_.push_back({depth_, name, variable(name)});
  by_name_[name] = variables_.size();
  variables_.push_back({name, true});
}

void InstructionReader::close_block() {
  for (; !hidden_.empty() && hidden_.back().depth == depth_; hidden_.pop_back()) {
    by_name_[hidden_.back().name] = hidden_.back().variable;
  }
  --depth_;
}

void InstructionReader::flatten(const syntax::Operand& from, Operand& to) {
  using Kind = syntax::Operand::Kind;
  if (from.kind == Kind::name && from.name != "_")
    to.variables.push_back(variable(from.name.substr(0, from.name.find('.'))));
  if (from.kind == Kind::integer || (from.kind == Kind::name && to.bracket == '[')) to.number = from.value;
  if (!to.bracket)
    to.bracket = from.kind == Kind::address  ? '['
                 : from.kind == Kind::vector ? '{'
                 : from.kind == Kind::list   ? '('
                                             : '\0';
  for (const syntax::Operand& item : from.items) flatten(item, to);
}

void InstructionReader::read(const syntax::Instruction& from, Instruction& to) {
  std::size_t dot = from.form.find('.');
  to.opcode = from.form.substr(0, dot);
  while (dot != std::string_view::npos) {
    const std::size_t start = std::exchange(dot, from.form.find('.', dot + 1));
    const std::string_view modifier = from.form.substr(start, dot - start);
    to.modifiers.push_back(modifier.substr(0, modifier.find(':')));
  }
  for (const syntax::Operand& operand : from.operands) flatten(operand, to.operands.emplace_back());
}

bool InstructionReader::next(Instruction& instruction) {
  instruction.opcode = {};
  instruction.modifiers.clear();
  instruction.operands.clear();
  while (next_ < body_.size()) {
    const syntax::Statement& statement = body_[next_++];
    if (const auto* found = std::get_if<syntax::Instruction>(&statement)) {
      read(*found, instruction);
      return true;
    }
    if (std::holds_alternative<syntax::Unknown>(statement)) return true;
    if (const auto* declared = std::get_if<syntax::Variable>(&statement)) {
      if (declared->space == "param") declare_parameter(declared->name);
    } else if (const auto* brace = std::get_if<syntax::Brace>(&statement)) {
      *brace == syntax::Brace::open ? void(++depth_) : close_block();
    }
  }
  return false;
}

}  // namespace cupola::ptx
