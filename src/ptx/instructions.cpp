#include "ptx/instructions.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace cupola::ptx {
namespace {

/// The directives of a body that end in a semicolon and move no data.
constexpr std::string_view kDeclarations[] = {".reg",    ".param",  ".local",         ".shared",      ".const",
                                              ".global", ".pragma", ".callprototype", ".calltargets", ".branchtargets"};

std::optional<std::uint64_t> parse_integer(std::string_view token) {
  if (token.ends_with('U')) token.remove_suffix(1);
  int base = token.starts_with('0') ? 8 : 10;
  if (token.starts_with("0x") || token.starts_with("0X")) {
    base = 16;
    token.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value, base);
  return error == std::errc() && end == token.data() + token.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

InstructionReader::InstructionReader(const Function& function) : tokens_(function.body), ahead_(tokens_.next()) {
  for (const auto* list : {&function.parameters, &function.results}) {
    for (const Parameter& parameter : *list) {
      by_name_[parameter.name] = variables_.size();
      variables_.push_back({parameter.name, true});
    }
  }
}

std::string_view InstructionReader::take() { return std::exchange(ahead_, tokens_.next()); }

bool InstructionReader::take_if(std::string_view token) { return ahead_ == token && !take().empty(); }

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

// ".loc 1 2 3, function_name label+4, inlined_at 1 5 6" has no semicolon.
void InstructionReader::skip_location() {
  while (is_number(ahead_) || ahead_ == "," || ahead_ == "+" || ahead_ == "inlined_at" || ahead_ == "function_name") {
    if (take() == "function_name") take();
  }
}

bool InstructionReader::read_directive(std::string_view directive) {
  if (directive == ".loc" || directive == ".file") {
    skip_location();
    return true;
  }
  if (std::ranges::find(kDeclarations, directive) == std::end(kDeclarations)) return false;
  for (std::string_view token; !(token = take()).empty() && token != ";";) {
    if (directive == ".param" && is_name(token)) declare_parameter(token);
  }
  return true;
}

void InstructionReader::read_operands(std::vector<Operand>& operands) {
  int nesting = 0;
  int literals = 0;
  bool starts_operand = true;
  for (std::string_view token; !(token = take()).empty() && token != ";";) {
    const char first = token[0];
    if (first == ',' && nesting == 0) {
      starts_operand = true;
      continue;
    }
    if (std::exchange(starts_operand, false)) {
      operands.emplace_back();
      literals = 0;
    }
    Operand& operand = operands.back();
    if (first == '[' || first == '{' || first == '(') {
      if (nesting++ == 0 && !operand.bracket) operand.bracket = first;
      if (first == '[') operand.number = 0;
    } else if (first == ']' || first == '}' || first == ')') {
      --nesting;
    } else if (is_name(token)) {
      if (token != "_") operand.variables.push_back(variable(token));
    } else if (first != '+') {
      // A second literal, or any other mark, makes it an expression.
      operand.number = literals++ == 0 && is_number(token) ? parse_integer(token) : std::nullopt;
    }
  }
}

bool InstructionReader::next(Instruction& instruction) {
  instruction.opcode = {};
  instruction.modifiers.clear();
  instruction.operands.clear();
  for (std::string_view token; depth_ > 0 && !(token = take()).empty();) {
    if (token == "{") {
      ++depth_;
    } else if (token == "}") {
      close_block();
    } else if (token == "@") {
      take_if("!");
      take();
    } else if (token[0] == '.') {
      if (!read_directive(token)) return true;
    } else if (!is_name(token)) {
      if (token != ";") return true;
    } else if (!take_if(":")) {
      instruction.opcode = token;
      while (ahead_.starts_with('.')) {
        instruction.modifiers.push_back(take());
        while (take_if(":") && take_if(":")) take();
      }
      read_operands(instruction.operands);
      return true;
    }
  }
  return false;
}

}  // namespace cupola::ptx
