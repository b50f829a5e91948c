#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// The PTX parser. Its tree refers to the text, and says nothing of what the instructions mean. Bodies and initial
/// values are parsed on demand. What it does not understand is noted and skipped, since a real GPU may still take it.
namespace cupola::ptx::syntax {

inline constexpr std::size_t kMaxText = std::size_t{2} << 30;
/// Of braces, brackets and parentheses.
inline constexpr unsigned kMaxDepth = 64;
inline constexpr std::size_t kMaxOperands = 4096;
inline constexpr std::uint64_t kMaxElements = std::uint64_t{1} << 34;

/// A part of the file, and the line that it starts on.
struct Excerpt {
  std::string_view text;
  std::uint32_t line = 1;
};

/// Something that is not understood, or is past a limit. The problem starts with "line N: ".
struct Unknown {
  std::string problem;
};

struct Operand {
  enum class Kind : std::uint8_t {
    /// `name`, plus `value`.
    name,
    integer,
    /// `value` holds the bits.
    f32,
    f64,
    /// `[a]`, or a texture's `[a, b]`.
    address,
    /// `{a, b}`.
    vector,
    /// A call's `(a, b)`.
    list,
    /// `a|b`.
    pair,
  };

  Kind kind = Kind::integer;
  /// `!p`.
  bool is_negated = false;
  /// `generic(a)`, in an initializer.
  bool is_generic = false;
  /// For `0xFF00(a)` in an initializer, which byte of the address is meant.
  std::optional<std::uint8_t> byte;
  /// With its component, as in "%tid.x".
  std::string_view name;
  std::uint64_t value = 0;
  std::vector<Operand> items;
};

enum class Linkage : std::uint8_t { internal, visible, weak, external };

struct Variable {
  std::uint32_t line = 0;
  Linkage linkage = Linkage::internal;
  /// Without their dots: "shared", "f32".
  std::string_view space;
  std::string_view type;
  std::string_view name;
  /// 0 if it is not stated.
  std::uint32_t alignment = 0;
  std::uint32_t vector_size = 1;
  /// For `%r<8>`, 8.
  std::optional<std::uint32_t> range;
  /// The product of its dimensions. It is 0 for `a[]` with no initializer.
  std::uint64_t elements = 1;
  std::vector<std::uint64_t> dimensions;
  bool is_pointer = false;
  bool is_managed = false;
  Excerpt initializer;
};

struct Instruction {
  std::uint32_t line = 0;
  std::optional<Operand> guard;
  /// With its modifiers: "ld.global.L2::128B.u32".
  std::string_view form;
  std::vector<Operand> operands;
};

struct Label {
  std::uint32_t line = 0;
  std::string_view name;
  /// Those of a `.branchtargets`.
  std::vector<std::string_view> targets;
};

/// A `.loc`: file, line and column.
struct Location {
  using Position = std::array<std::uint32_t, 3>;
  Position position{};
  std::optional<Position> inlined_at;
};

enum class Brace : std::uint8_t { open, close };

using Statement = std::variant<Instruction, Variable, Label, Location, Brace, Unknown>;

struct Function {
  std::uint32_t line = 0;
  Linkage linkage = Linkage::internal;
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// Such as "maxntid", with its numbers.
  std::map<std::string_view, std::vector<std::uint32_t>> directives;
  /// With its braces. It is empty for a declaration.
  Excerpt body;

  bool has_body() const { return !body.text.empty(); }
};

struct Module {
  std::string_view target;
  std::uint32_t address_size = 32;
  std::vector<Variable> variables;
  std::vector<Function> functions;
  /// From `.alias`: the new name, and the function's.
  std::map<std::string_view, std::string_view> aliases;
  std::map<std::uint32_t, std::string_view> files;
  /// The first that is outside a body.
  std::optional<Unknown> unknown;
};

/// Throws ValueError, with a clause that says what is wrong, for text that is cut off, too long or not PTX.
Module parse(std::string_view text);
/// Its braces match unless it has an `Unknown`.
std::vector<Statement> parse_body(const Function& function);
/// One value for each element that has one. Throws ValueError.
std::vector<Operand> parse_initializer(const Variable& variable);

/// Such as "f32" or "u64.ptr". A struct is "b8[16]", and then ".align4" where that is less than its size.
std::string describe_type(const Variable& variable);
/// The bytes of a type that `describe_type` gave.
std::size_t size_of_described(std::string_view type);

}  // namespace cupola::ptx::syntax
