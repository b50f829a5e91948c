// The grammar and its terms are those of the Itanium C++ ABI, section 5.1.

#include "support/demangle.hpp"

#include <deque>

#include "cupola/support/text.hpp"
#include "support/symbol_tree.hpp"

namespace cupola {
namespace {

using Kind = SymbolNode::Kind;
using Node = const SymbolNode*;
using Nodes = std::vector<Node>;

struct Code {
  std::string_view code;
  std::string_view text;
};

// clang-format off
constexpr Code kBuiltins[] = {
    {"v", "void"}, {"w", "wchar_t"}, {"b", "bool"}, {"c", "char"}, {"a", "signed char"}, {"h", "unsigned char"},
    {"s", "short"}, {"t", "unsigned short"}, {"i", "int"}, {"j", "unsigned int"}, {"l", "long"},
    {"m", "unsigned long"}, {"x", "long long"}, {"y", "unsigned long long"}, {"n", "__int128"},
    {"o", "unsigned __int128"}, {"f", "float"}, {"d", "double"}, {"e", "long double"}, {"g", "__float128"},
    {"z", "..."}, {"Dn", "decltype(nullptr)"}, {"Di", "char32_t"}, {"Ds", "char16_t"}, {"Du", "char8_t"},
    {"Dh", "half"}, {"Da", "auto"}, {"Dc", "decltype(auto)"}, {"DF16_", "_Float16"}};
constexpr Code kStandardNames[] = {
    {"St", "std"}, {"Sa", "std::allocator"}, {"Sb", "std::basic_string"}, {"Ss", "std::string"},
    {"Si", "std::istream"}, {"So", "std::ostream"}, {"Sd", "std::iostream"}};
constexpr Code kLiteralSuffixes[] = {{"i", ""}, {"j", "u"}, {"l", "l"}, {"m", "ul"}, {"x", "ll"}, {"y", "ull"}};
constexpr Code kUnary[] = {
    {"ps", "+"}, {"ng", "-"}, {"ad", "&"}, {"de", "*"}, {"co", "~"}, {"nt", "!"}, {"sz", "sizeof "},
    {"az", "alignof "}, {"nx", "noexcept"}, {"sZ", "sizeof..."}, {"sp", ""}, {"gs", "::"}};
constexpr Code kBinary[] = {
    {"pl", "+"}, {"mi", "-"}, {"ml", "*"}, {"dv", "/"}, {"rm", "%"}, {"an", "&"}, {"or", "|"}, {"eo", "^"},
    {"ls", " shl "}, {"rs", " shr "}, {"eq", "=="}, {"ne", "!="}, {"lt", " lt "}, {"gt", " gt "}, {"le", " le "},
    {"ge", " ge "}, {"aa", "&&"}, {"oo", "||"}, {"cm", ","}, {"ix", " at "}, {"dt", "."}, {"pt", "."}};
constexpr Code kCallOperators[] = {{"cl", "operator()"}, {"ix", "operator[]"}};
// clang-format on

/// Reading a part twice, inside a part that is read twice, could otherwise take for ever.
constexpr int kRetryLimit = 200;

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Node symbol() {
    expect("_Z");
    const Node result = encoding();
    if (!rest_.empty()) throw BadSymbol();
    return result;
  }

 private:
  char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  bool at_digit() const { return peek() >= '0' && peek() <= '9'; }
  bool take(std::string_view code) {
    if (!rest_.starts_with(code)) return false;
    rest_.remove_prefix(code.size());
    return true;
  }
  void expect(std::string_view code) {
    if (!take(code)) throw BadSymbol();
  }
  template <std::size_t N>
  const Code* take(const Code (&table)[N]) {
    for (const Code& row : table) {
      if (take(row.code)) return &row;
    }
    return nullptr;
  }

  Node make(Kind kind, Nodes children, std::string_view text = {}) {
    return &nodes_.emplace_back(SymbolNode{kind, std::string(text), std::move(children)});
  }
  Node word(std::string_view text, Nodes after = {}) { return make(Kind::sequence, std::move(after), text); }
  Node bracketed(std::string_view before, Node inner) { return word(concat(before, '('), {inner, word(")")}); }
  Node scoped(Node scope, Node member) { return scope ? word("", {scope, word("::"), member}) : member; }
  Node remember(Node node) { return substitutions_.emplace_back(node); }

  std::size_t number(std::size_t base = 10) {
    std::size_t value = 0;
    for (; at_digit() || (base == 36 && peek() >= 'A' && peek() <= 'Z'); rest_.remove_prefix(1)) {
      value = value * base + (at_digit() ? peek() - '0' : peek() - 'A' + 10);
      if (value > UINT32_MAX) throw BadSymbol();
    }
    return value;
  }
  /// "_" is 0, "0_" is 1.
  std::size_t index(std::size_t base = 10) {
    if (take("_")) return 0;
    const std::size_t value = number(base) + 1;
    expect("_");
    return value;
  }

  /// Reads up to "E" or the end. A lone void means none.
  Node parameters() {
    Nodes types;
    if (peek() == 'v' && (peek(1) == 'E' || !peek(1))) take("v");
    while (peek() && peek() != 'E') types.push_back(type());
    return make(Kind::list, std::move(types));
  }

  Node encoding() {
    const SymbolDepth depth(depth_);
    const Node own = name();
    if (!peek() || peek() == 'E') return own;
    const Node last = last_part(own);
    const bool is_template = last->kind == Kind::instance;
    if (is_template) type();  // A kernel's result is void, however a template spells that.
    Nodes scope = is_template ? last->children : Nodes(1);
    scope[0] = bracketed("", parameters());
    return word(is_template && rest_.empty() ? "void " : "", {own, make(Kind::scope, std::move(scope))});
  }

  static Node last_part(Node name) {
    while (name->kind == Kind::sequence && !name->children.empty()) name = name->children.back();
    return name;
  }

  Node source_name() {
    const std::size_t length = number();
    if (length == 0 || length > rest_.size()) throw BadSymbol();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return word(text.starts_with("_GLOBAL__N") ? "(anonymous namespace)" : text);
  }

  Node unqualified_name() {
    Node result = nullptr;
    if (take("Ul")) {
      const Node taken = bracketed("{lambda", make(Kind::scope, {parameters()}));
      expect("E");
      result = word("", {taken, word(concat('#', index() + 1, '}'))});
    } else if (take("Ut")) {
      result = word(concat("{unnamed type#", index() + 1, '}'));
    } else if (const Code* call = take(kCallOperators)) {
      result = word(call->text);
    } else if ((peek() == 'C' || peek() == 'D') && peek(1) >= '0' && peek(1) <= '5') {
      result = word(peek() == 'C' ? "{constructor}" : "{destructor}");
      rest_.remove_prefix(2);
    } else {
      take("L");
      result = source_name();
    }
    while (take("B")) result = word("", {result, word("[abi:", {source_name(), word("]")})});
    return result;
  }

  Node substitution() {
    if (const Code* standard = take(kStandardNames)) return word(standard->text);
    expect("S");
    const std::size_t at = index(36);
    if (at >= substitutions_.size()) throw BadSymbol();
    return substitutions_[at];
  }

  Node template_parameter() {
    expect("T");
    const std::size_t at = index();
    // It is bound when it is spelt, since a back reference may take it into another template.
    return &nodes_.emplace_back(SymbolNode{Kind::parameter, concat("auto:", at + 1), {}, at});
  }

  Node template_argument() {
    const SymbolDepth depth(depth_);
    if (peek() == 'L') return literal();
    if (take("X")) return closed(expression());
    if (!take("J") && !take("I")) return type();
    Nodes elements;
    while (!take("E")) elements.push_back(template_argument());
    return make(Kind::pack, std::move(elements));
  }

  Node closed(Node node) {
    expect("E");
    return node;
  }

  /// `name` with the template arguments that follow, if any do.
  Node instance(Node name) {
    if (!take("I")) return name;
    Nodes parts{name};
    while (!take("E")) parts.push_back(template_argument());
    return make(Kind::instance, std::move(parts));
  }

  Node nested_name() {
    while (take("r") || take("V") || take("K") || take("R") || take("O")) continue;
    Node prefix = nullptr;
    while (!take("E")) {
      if (take("M")) continue;
      if (peek() == 'S' && !prefix) {
        prefix = substitution();
        continue;
      }
      if (peek() == 'D' && !prefix) {
        prefix = type();
        continue;
      }
      if (peek() == 'I' && prefix) {
        prefix = instance(prefix);
      } else {
        prefix = scoped(prefix, peek() == 'T' ? template_parameter() : unqualified_name());
      }
      if (peek() != 'E') remember(prefix);
    }
    if (!prefix) throw BadSymbol();
    return prefix;
  }

  Node name() {
    const SymbolDepth depth(depth_);
    if (take("N")) return nested_name();
    if (take("Z")) {
      const Node function = closed(encoding());
      const Node local = scoped(function, name());
      if (take("__")) {
        index();
      } else if (peek() == '_' && peek(1) >= '0' && peek(1) <= '9') {
        rest_.remove_prefix(2);
      }
      return local;
    }
    if (peek() == 'S' && peek(1) != 't') return instance(substitution());
    const Node scope = take("St") ? word("std") : nullptr;
    const Node plain = scoped(scope, unqualified_name());
    return peek() == 'I' ? instance(remember(plain)) : plain;
  }

  Node type() {
    const SymbolDepth depth(depth_);
    if (const Code* builtin = take(kBuiltins)) return word(builtin->text);
    if (peek() != 'S' || peek(1) == 't') return remember(compound_type());
    const Node known = substitution();
    return peek() == 'I' ? remember(instance(known)) : known;
  }

  Node compound_type() {
    std::string qualifiers;
    if (take("r")) qualifiers.insert(0, " restrict");
    if (take("V")) qualifiers.insert(0, " volatile");
    if (take("K")) qualifiers.insert(0, " const");
    if (!qualifiers.empty()) return make(Kind::qualified, {peek() == 'F' ? compound_type() : type()}, qualifiers);
    if (take("P")) return make(Kind::pointer, {type()}, "*");
    if (take("R")) return make(Kind::pointer, {type()}, "&");
    if (take("O")) return make(Kind::pointer, {type()}, "&&");
    if (take("Dp")) return make(Kind::expansion, {type()});
    if (take("Dt") || take("DT")) return bracketed("decltype ", closed(expression()));
    if (take("u")) return source_name();
    if (take("M")) {
      const Node owner = type();
      return make(Kind::pointer, {type(), owner}, "::*");
    }
    if (take("A")) {
      const Node extent = at_digit() ? word(concat(number())) : peek() == '_' ? word("") : expression();
      expect("_");
      return make(Kind::array, {type(), extent});
    }
    if (take("F") || take("DoF")) {
      take("Y");
      const Node result = type();
      return make(Kind::function, {result, closed(parameters())});
    }
    if (peek() != 'T') return name();
    const Node parameter = template_parameter();
    return peek() == 'I' ? instance(remember(parameter)) : parameter;
  }

  Node literal() {
    expect("L");
    if (take("_Z") || take("Z")) return closed(encoding());
    if (take("b0E")) return word("false");
    if (take("b1E")) return word("true");
    const Code* suffix = take(kLiteralSuffixes);
    const Node cast = suffix ? word("") : bracketed("", type());
    const char* sign = take("n") ? "-" : "";
    const std::string_view digits = rest_.substr(0, rest_.find('E'));
    rest_.remove_prefix(digits.size());
    return closed(word("", {cast, word(concat(sign, digits, suffix ? suffix->text : ""))}));
  }

  Node expressions() {
    Nodes all;
    while (!take("E")) all.push_back(expression());
    return make(Kind::list, std::move(all));
  }

  /// What follows "sr": a member of a type that depends on the template's arguments.
  Node unresolved_name() {
    Node scope = at_digit() ? nullptr : type();
    if (!scope) {
      // The ABI ends a list of scopes with "E". Older compilers write one type, and then the member.
      const std::string_view start = rest_;
      const std::size_t remembered = substitutions_.size();
      while (at_digit()) scope = scoped(scope, instance(source_name()));
      if (peek() == 'E' && peek(1) >= '0' && peek(1) <= '9') {
        take("E");
      } else {
        if (++retries_ > kRetryLimit) throw BadSymbol();
        rest_ = start;
        substitutions_.resize(remembered);
        scope = type();
      }
    }
    return scoped(scope, instance(source_name()));
  }

  // Comparisons are spelt as words, so that brackets stay balanced for those who take the text apart.
  Node expression() {
    const SymbolDepth depth(depth_);
    if (peek() == 'L') return literal();
    if (peek() == 'T') return template_parameter();
    if (at_digit()) return instance(source_name());
    if (take("sr")) return unresolved_name();
    if (take("fp")) {
      take("K");
      return word(concat("{parm#", index() + 1, '}'));
    }
    if (take("st")) return bracketed("sizeof ", type());
    if (take("at")) return bracketed("alignof ", type());
    if (take("cl")) return word("", {expression(), bracketed("", expressions())});
    if (take("tl")) return word("", {type(), word("{", {expressions(), word("}")})});
    if (take("cv") || take("sc")) return word("", {type(), bracketed("", take("_") ? expressions() : expression())});
    if (take("qu")) return bracketed("", word("", {expression(), word("?"), expression(), word(" : "), expression()}));
    if (const Code* unary = take(kUnary)) return bracketed(unary->text, expression());
    const Code* binary = take(kBinary);
    if (!binary) throw BadSymbol();
    return bracketed("", word("", {expression(), word(binary->text), expression()}));
  }

  std::string_view rest_;
  std::deque<SymbolNode> nodes_;
  Nodes substitutions_;
  int depth_ = 0;
  int retries_ = 0;
};

}  // namespace

std::optional<std::string> demangle_long(std::string_view symbol) {
  if (symbol.size() > std::size_t{256} << 10) return std::nullopt;
  try {
    Parser parser(symbol);
    return spell(*parser.symbol());
  } catch (const BadSymbol&) {
    return std::nullopt;
  }
}

}  // namespace cupola
