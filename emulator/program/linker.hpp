#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "program/program.hpp"
#include "ptx/syntax.hpp"

namespace cupola::emulator {

namespace syntax = ptx::syntax;

/// What a name stands for.
struct Symbol {
  enum class Kind : std::uint8_t {
    registers,
    /// A parameter of a function or of a call. It is kept in rows, four bytes in each.
    parameter,
    /// `value` is its address in `space`. A local one counts from the frame.
    variable,
    /// `value` is its index.
    function,
    /// It is declared, and no source defines it.
    external,
  };

  Kind kind = Kind::external;
  Space space = Space::generic;
  Type type = Type::b32;
  std::uint32_t vector_size = 1;
  std::uint64_t size = 0;
  std::uint64_t value = 0;
  Row first_row = 0;
};

/// One source of a module.
struct Unit {
  std::shared_ptr<const std::string> name;
  syntax::Module syntax;
  std::unordered_map<std::string_view, Symbol> symbols;
  std::map<std::uint32_t, std::shared_ptr<const std::string>> files;

  [[noreturn]] void fail(LoadError::Kind kind, std::uint32_t line, const std::string& problem) const;
  /// For what the parser found.
  [[noreturn]] void fail(const std::string& problem) const;
  Type type_of(const syntax::Variable& variable) const;
  std::uint64_t size_of(const syntax::Variable& variable) const;
  std::uint32_t alignment_of(const syntax::Variable& variable) const;
};

/// The bits of a literal that is used as `type`, or nothing if it cannot be.
std::optional<std::uint64_t> literal_bits(const syntax::Operand& literal, Type type);

/// Builds a program from sources, and holds the tables that its functions share.
class Linker {
 public:
  Linker(Program& program, int device) : program_(program), device_(device) {}

  void link(std::span<const PtxSource> sources);

  Program& program() { return program_; }
  Row constant(std::uint32_t value);
  Row constant(const Lanes& values);
  std::uint32_t site(const std::shared_ptr<const std::string>& file, std::uint32_t line, std::uint32_t column);
  /// For code with no line of source.
  std::uint32_t ptx_site(const Unit& unit, std::uint32_t line);
  /// Gives memory to a shared, global or constant variable.
  Symbol define(const Unit& unit, const syntax::Variable& variable);
  void initialize(const Unit& unit, const syntax::Variable& variable, const Symbol& symbol);

 private:
  struct Definition {
    Unit* unit;
    const syntax::Function* function;
    const syntax::Variable* variable;
    syntax::Linkage linkage;
    std::string_view name;
    std::uint32_t line;
  };

  std::vector<Definition> choose_definitions(std::vector<Unit>& units);
  std::uint64_t initial_value(const Unit& unit, const syntax::Variable& variable, const syntax::Operand& operand);
  void add_kernel(const Definition& definition, std::uint32_t index);
  void mark_clock_readers(std::span<const Definition> definitions);
  void follow_calls();

  Program& program_;
  int device_;
  std::unordered_map<std::uint32_t, Row> constants_{{0, kZero}};
  std::map<std::array<std::uint32_t, kLanes>, Row> lane_constants_;
  std::map<std::tuple<const std::string*, std::uint32_t, std::uint32_t>, std::uint32_t> sites_;
};

/// Where each parameter of a kernel lies.
std::vector<KernelParameter> lay_out_parameters(const Unit& unit, const syntax::Function& kernel);

}  // namespace cupola::emulator
