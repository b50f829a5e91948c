#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/syntax.hpp"

namespace cupola::ptx {

/// Something that a function's instructions name: a register, a parameter, a variable in memory, or a label.
struct Variable {
  std::string_view name;
  /// It is a parameter or a result, of this function or of a call in it.
  bool is_parameter = false;
};

/// One operand of an instruction.
struct Operand {
  /// '[' for an address, '{' for a vector, '(' for a call's list, and otherwise 0.
  char bracket = 0;
  /// What it names, as indices into `InstructionReader::variables`.
  std::vector<std::uint32_t> variables;
  /// An integer literal, or an address's offset.
  std::optional<std::uint64_t> number;
};

/// One instruction, without its guard.
struct Instruction {
  /// "ld". It is "" for a statement that is not understood.
  std::string_view opcode;
  /// ".global", ".u64". What follows "::" is left out.
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;

  bool has(std::string_view modifier) const;
};

/// Reads the instructions of one function. Registers of one name in different blocks count as one variable.
class InstructionReader {
 public:
  explicit InstructionReader(const syntax::Function& function);

  /// Returns false at the end.
  bool next(Instruction& instruction);
  /// The function's parameters, then its results, then all else that has been named so far.
  const std::vector<Variable>& variables() const noexcept { return variables_; }

 private:
  struct Hidden {
    std::size_t depth;
    std::string_view name;
    std::uint32_t variable;
  };

  std::uint32_t variable(std::string_view name);
  void declare_parameter(std::string_view name);
  void close_block();
  void flatten(const syntax::Operand& from, Operand& to);
  void read(const syntax::Instruction& from, Instruction& to);

  std::vector<syntax::Statement> body_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
  std::vector<Variable> variables_;
  std::unordered_map<std::string_view, std::uint32_t> by_name_;
  /// What the names of the open blocks' parameters meant before.
  std::vector<Hidden> hidden_;
};

}  // namespace cupola::ptx
