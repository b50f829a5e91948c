#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cupola {

/// A part of a mangled name. A part that the symbol refers back to is shared.
struct SymbolNode {
  enum class Kind : std::uint8_t {
    /// `text`, followed by the children.
    sequence,
    /// The first child, with the others as its template arguments.
    instance,
    /// The children between commas.
    list,
    /// A template's parameter pack.
    pack,
    /// The first child, in which the others are what template parameters stand for.
    scope,
    /// The template parameter at `index`, or `text` outside any scope that has it.
    parameter,
    /// Its child, once for each element of the pack in that.
    expansion,
    /// Its child, followed by `text` such as " const".
    qualified,
    /// `text` is "*", "&" or "&&". A pointer to a member has its class as a second child.
    pointer,
    /// The element and the extent.
    array,
    /// The result and the list of parameters.
    function,
  };

  Kind kind;
  std::string text;
  std::vector<const SymbolNode*> children;
  std::size_t index = 0;
};

/// Thrown for a symbol that cannot be demangled.
struct BadSymbol {};

/// Counts the depth of a recursion, and throws BadSymbol past the limit.
class SymbolDepth {
 public:
  explicit SymbolDepth(int& depth) : depth_(depth) {
    if (++depth_ > 256) throw BadSymbol();
  }
  ~SymbolDepth() { --depth_; }
  SymbolDepth(const SymbolDepth&) = delete;
  SymbolDepth& operator=(const SymbolDepth&) = delete;

 private:
  int& depth_;
};

/// The C++ spelling. Throws BadSymbol where that is too long.
std::string spell(const SymbolNode& node);

}  // namespace cupola
