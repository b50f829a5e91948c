#include "support/symbol_tree.hpp"

#include <optional>
#include <span>
#include <tuple>
#include <utility>

namespace cupola {
namespace {

using Kind = SymbolNode::Kind;
using NodeSpan = std::span<const SymbolNode* const>;

/// Back references let a short symbol stand for text of any size.
constexpr std::size_t kWorkLimit = std::size_t{1} << 24;

/// A declarator wraps its type, as in "float (*) [4]", so each node has a left and a right part.
class NamePrinter {
 public:
  void whole(const SymbolNode& node) {
    left(node);
    right(node);
  }

  std::string text;

 private:
  void put(std::string_view piece) {
    work_ += piece.size() + 1;
    if (work_ > kWorkLimit) throw BadSymbol();
    text += piece;
  }

  /// Inside an expansion a pack stands for one of its elements.
  const SymbolNode& resolve(const SymbolNode& given) {
    const bool is_bound = given.kind == Kind::parameter && given.index < arguments_.size();
    const SymbolNode& node = is_bound ? *arguments_[given.index] : given;
    if (!is_bound || node.kind != Kind::pack || !element_) return node;
    pack_size_ = node.children.size();
    return *element_ < node.children.size() ? *node.children[*element_] : node;
  }

  /// "T&&" is T where that is a reference, and "T&" is where it is an lvalue reference.
  const SymbolNode& collapse(const SymbolNode& given) {
    const SymbolNode& node = resolve(given);
    if (node.kind != Kind::pointer || !node.text.starts_with('&')) return node;
    const SymbolNode& target = resolve(*node.children[0]);
    return target.kind == Kind::pointer && (target.text == "&" || target.text == node.text) ? target : node;
  }

  Kind kind_under_qualifiers(const SymbolNode& node) {
    const SymbolDepth depth(depth_);
    const SymbolNode& own = resolve(node);
    return own.kind == Kind::qualified ? kind_under_qualifiers(*own.children[0]) : own.kind;
  }

  void list(NodeSpan nodes) {
    bool is_first = true;
    for (const SymbolNode* node : nodes) item(*node, is_first);
  }

  /// An empty pack leaves no comma.
  void item(const SymbolNode& node, bool& is_first) {
    const std::size_t before = text.size();
    put(is_first ? "" : ", ");
    const std::size_t start = text.size();
    whole(node);
    text.size() == start ? text.resize(before) : void(is_first = false);
  }

  void expand(const SymbolNode& pattern) {
    const auto outer = std::pair(element_, pack_size_);
    const std::size_t start = text.size();
    bool is_first = true;
    pack_size_ = 1;
    for (element_ = 0; *element_ < pack_size_; ++*element_) item(pattern, is_first);
    if (pack_size_ == 0) text.resize(start);
    std::tie(element_, pack_size_) = outer;
  }

  void left(const SymbolNode& given) {
    const SymbolDepth depth(depth_);
    const SymbolNode& node = collapse(given);
    const NodeSpan children(node.children);
    put(node.kind == Kind::sequence ? std::string_view(node.text) : "");
    switch (node.kind) {
      case Kind::sequence:
        for (const SymbolNode* child : children) whole(*child);
        return;
      case Kind::parameter: return put(node.text);
      case Kind::scope: {
        const NodeSpan outer = std::exchange(arguments_, children.subspan(1));
        whole(*children[0]);
        arguments_ = outer;
        return;
      }
      case Kind::instance:
        whole(*children[0]);
        put("<");
        list(children.subspan(1));
        return put(text.ends_with('>') ? " >" : ">");
      case Kind::list:
      case Kind::pack: return list(children);
      case Kind::expansion: return expand(*children[0]);
      case Kind::qualified: left(*children[0]); return put(node.text);
      case Kind::pointer: {
        left(*children[0]);
        const Kind target = kind_under_qualifiers(*children[0]);
        put(target == Kind::array ? " (" : target == Kind::function ? "(" : children.size() > 1 ? " " : "");
        if (children.size() > 1) whole(*children[1]);
        return put(node.text);
      }
      case Kind::array: return left(*children[0]);
      case Kind::function: whole(*children[0]); return put(" ");
    }
  }

  void right(const SymbolNode& given) {
    const SymbolDepth depth(depth_);
    const SymbolNode& node = collapse(given);
    put("");
    if (node.kind == Kind::pointer) {
      const Kind target = kind_under_qualifiers(*node.children[0]);
      if (target == Kind::array || target == Kind::function) put(")");
    } else if (node.kind == Kind::array) {
      put(text.ends_with(']') ? "[" : " [");
      whole(*node.children[1]);
      put("]");
    } else if (node.kind == Kind::function) {
      put("(");
      whole(*node.children[1]);
      return put(")");
    } else if (node.kind != Kind::qualified) {
      return;
    }
    right(*node.children[0]);
  }

  NodeSpan arguments_;
  std::optional<std::size_t> element_;
  std::size_t pack_size_ = 0;
  std::size_t work_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string spell(const SymbolNode& node) {
  NamePrinter speller;
  speller.whole(node);
  return std::move(speller.text);
}

}  // namespace cupola
