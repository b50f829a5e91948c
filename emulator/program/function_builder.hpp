#pragma once

#include <deque>
#include <unordered_set>

#include "program/basic_blocks.hpp"
#include "program/linker.hpp"

namespace cupola::emulator {

/// Turns one function's statements into ops. It keeps the names, the basic blocks and the line of source.
class FunctionBuilder {
 public:
  FunctionBuilder(Linker& linker, Unit& unit, const syntax::Function& source, Function& function)
      : linker(linker), function(function), unit_(unit), source_(source), body_(syntax::parse_body(source)) {}

  void build();

  [[noreturn]] void fail(LoadError::Kind kind, const std::string& problem) const { unit_.fail(kind, line_, problem); }
  /// Null if it is not declared.
  const Symbol* find(std::string_view name);
  Row new_rows(std::uint64_t count);
  /// The reference is valid until the next op is added.
  Op& emit(Handler handler, std::span<const Row> outputs, std::span<const Row> inputs, Flow flow);

  std::uint32_t new_block();
  std::uint32_t block_of(std::string_view label);
  /// The blocks of a `.branchtargets`.
  std::vector<std::uint32_t> targets_of(std::string_view label);
  /// Each of these ends the block, and starts another.
  void jump_to(std::uint32_t target);
  void branch_to(Row predicate, bool is_negated, std::uint32_t target);
  void leave(Handler handler);

  Linker& linker;
  Function& function;

 private:
  struct LabelTarget {
    std::uint32_t block;
    const syntax::Label* label;
  };

  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    /// Declarations such as `%r<8>`.
    std::unordered_map<std::string_view, const syntax::Variable*> ranges;
    std::unordered_map<std::string_view, LabelTarget> labels;
  };

  using Position = syntax::Location::Position;

  void scan();
  void declare_parameters();
  Symbol make_registers(const syntax::Variable& variable);
  Symbol make_local(const syntax::Variable& variable);
  const LabelTarget& find_label(std::string_view name);
  void enter(std::uint32_t block);
  void add(const syntax::Instruction& instruction);
  void add(const syntax::Variable& variable);
  void add(const syntax::Label& label);
  void add(const syntax::Location& location);
  void add(syntax::Brace brace);
  [[noreturn]] void add(const syntax::Unknown& unknown) const { unit_.fail(unknown.problem); }
  void finish();

  Unit& unit_;
  const syntax::Function& source_;
  std::vector<syntax::Statement> body_;
  /// In the order in which they open. The first holds the parameters.
  std::deque<Scope> scopes_{1};
  std::vector<Scope*> open_scopes_;
  std::size_t opened_ = 0;
  std::unordered_set<std::string_view> moved_names_;
  std::vector<BasicBlock> blocks_{1};
  std::uint32_t current_ = 0;
  std::uint32_t rows_ = kReservedRows;
  std::uint32_t line_ = 0;
  std::optional<Position> position_;
  /// For code from a toolkit's header, the user's line that it was last inlined at.
  std::map<Position, Position> callers_;
};

}  // namespace cupola::emulator
