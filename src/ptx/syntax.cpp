#include "ptx/syntax.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "ptx/operand_parser.hpp"

namespace cupola::ptx::syntax {
namespace {

bool is_space(std::string_view token) {
  constexpr std::array<std::string_view, 6> kSpaces{".reg", ".param", ".local", ".shared", ".global", ".const"};
  return std::ranges::find(kSpaces, token) != kSpaces.end();
}

class Parser : OperandParser {
 public:
  using OperandParser::OperandParser;

  Module module() {
    while (!ahead().empty()) {
      try {
        top_level();
      } catch (const ValueError& error) {
        if (ahead().empty()) throw;
        note(error.what());
        skip_to(";");
        take();
      }
    }
    if (!has_version_ || module_.target.empty()) {
      throw ValueError("it lacks the .version and .target lines that PTX starts with");
    }
    return std::move(module_);
  }

  std::vector<Statement> body() {
    std::vector<Statement> result;
    while (!ahead().empty()) {
      try {
        statement(result);
      } catch (const ValueError& error) {
        result.emplace_back(Unknown{error.what()});
        while (!ahead().empty() && take() != ";") continue;
      }
    }
    return result;
  }

  std::vector<Operand> initial_values(const Variable& variable) {
    std::vector<std::uint64_t> dimensions = variable.dimensions;
    if (variable.vector_size > 1) dimensions.push_back(variable.vector_size);
    std::vector<Operand> values;
    initializer(values, dimensions, 0);
    if (!ahead().empty()) fail_expecting("the end of the initial values");
    return values;
  }

 private:
  void note(std::string problem) {
    if (!module_.unknown) module_.unknown = Unknown{std::move(problem)};
  }
  void note_unknown(std::string_view what) {
    if (!module_.unknown) note(concat("line ", line(), ": \"", what.substr(0, 80), "\" is not understood"));
  }

  void top_level() {
    if (take_if(".version")) {
      has_version_ = true;
      if (is_number(ahead())) take();
      if (ahead().starts_with('.') && is_number(ahead().substr(1))) take();
    } else if (take_if(".target")) {
      if (const std::string_view target = name(); module_.target.empty()) module_.target = target;
      while (take_if(",")) {
        if (const std::string_view option = name(); option != "debug" && option != "texmode_unified")
          note_unknown(option);
      }
    } else if (take_if(".address_size")) {
      module_.address_size = small_integer();
    } else if (take_if(".file")) {
      const std::uint32_t number = small_integer();
      module_.files[number] = skipped_string();
      while (take_if(",")) integer();
    } else if (take_if(".section")) {
      skip_to("{");
      skip_group();
    } else if (take_if(".pragma")) {
      skip_to(";");
    } else if (take_if(".alias")) {
      const std::string_view alias = name();
      expect(",");
      module_.aliases[alias] = name();
    } else if (!take_if(";")) {
      declaration();
    }
  }

  Linkage linkage() {
    if (take_if(".visible")) return Linkage::visible;
    if (take_if(".weak") || take_if(".common")) return Linkage::weak;
    return take_if(".extern") ? Linkage::external : Linkage::internal;
  }

  void declaration() {
    const Linkage kind = linkage();
    if (ahead() == ".entry" || ahead() == ".func") {
      module_.functions.push_back(function(kind));
    } else if (is_space(ahead())) {
      for (Variable& each : variables(kind)) module_.variables.push_back(std::move(each));
    } else {
      note_unknown(ahead());
      ahead() == "{" ? void(skip_group()) : void(take());
      if (kind != Linkage::internal && ahead().empty()) fail_expecting("a declaration");
    }
  }

  /// Returns whether it is `.attribute(.managed)`.
  bool attribute() {
    const std::string_view text = skip_group().text;
    const bool is_managed = Tokens(text.substr(1)).next() == ".managed";
    if (!is_managed) note_unknown(text);
    return is_managed;
  }

  /// All that comes before the name.
  Variable variable_type() {
    if (!is_space(ahead())) fail_expecting("a state space");
    Variable result{.line = line(), .space = take().substr(1)};
    while (ahead().starts_with('.')) {
      const std::string_view word = take().substr(1);
      if (word == "align") {
        const std::uint32_t alignment = small_integer();
        if (!std::has_single_bit(alignment)) fail(concat("an alignment of ", alignment, " is not a power of two"));
        // What follows .ptr describes the memory that is pointed to.
        if (!result.is_pointer) result.alignment = alignment;
      } else if (word == "attribute") {
        result.is_managed = attribute();
      } else if (word == "v2" || word == "v4") {
        result.vector_size = word[1] - '0';
      } else if (word == "ptr") {
        result.is_pointer = true;
      } else if (result.type.empty()) {
        result.type = word;
      } else if (!result.is_pointer) {
        note_unknown(word);
      }
    }
    if (result.type.empty()) fail_expecting("a type");
    return result;
  }

  void declarator(Variable& variable) {
    variable.name = name();
    if (take_if("<")) {
      variable.range = small_integer();
      expect(">");
    }
    while (take_if("[")) {
      const std::uint64_t size = ahead() == "]" ? 0 : expression();
      if (__builtin_mul_overflow(variable.elements, size, &variable.elements) || variable.elements > kMaxElements) {
        fail(concat(variable.name, " has more than ", kMaxElements, " elements"));
      }
      variable.dimensions.push_back(size);
      expect("]");
    }
    if (!take_if("=")) return;
    variable.initializer = skip_to(",;");
    if (variable.elements != 0) return;
    const std::size_t given = Parser(variable.initializer).initial_values(variable).size();
    variable.elements = (given + variable.vector_size - 1) / variable.vector_size;
  }

  void initializer(std::vector<Operand>& values, const std::vector<std::uint64_t>& dimensions, std::size_t depth) {
    if (depth == dimensions.size()) return values.push_back(initial_value());
    const Nested nested(*this);
    expect("{");
    std::uint64_t count = 0;
    do {
      initializer(values, dimensions, depth + 1);
      ++count;
    } while (take_if(","));
    expect("}");
    if (depth > 0 && count != dimensions[depth]) fail("an inner list of initial values must be complete");
  }

  std::vector<Variable> variables(Linkage kind) {
    Variable type = variable_type();
    type.linkage = kind;
    std::vector<Variable> result;
    do {
      declarator(result.emplace_back(type));
    } while (take_if(","));
    expect(";");
    return result;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> result;
    if (!take_if("(") || take_if(")")) return result;
    do {
      declarator(result.emplace_back(variable_type()));
    } while (take_if(","));
    expect(")");
    return result;
  }

  Function function(Linkage kind) {
    Function result{.line = line(), .linkage = kind, .is_kernel = take() == ".entry"};
    if (take_if(".attribute")) attribute();
    if (!result.is_kernel) result.results = parameters();
    result.name = name();
    result.parameters = parameters();
    while (ahead() != "{" && !take_if(";")) {
      if (ahead().empty()) fail_expecting("a function's body");
      if (take_if(".pragma")) {
        skip_to(";");
        take();
        continue;
      }
      if (!ahead().starts_with('.')) note_unknown(ahead());
      std::vector<std::uint32_t>& numbers = result.directives[take().substr(1)];
      while (is_number(ahead())) {
        numbers.push_back(small_integer());
        take_if(",");
      }
    }
    if (ahead() == "{") result.body = skip_group();
    return result;
  }

  Location::Position position() { return {small_integer(), small_integer(), small_integer()}; }

  Location location() {
    Location result{.position = position()};
    while (take_if(",")) {
      if (take_if("inlined_at")) {
        result.inlined_at = position();
      } else {
        expect("function_name");
        if (!take_if(".debug_str")) name();
        if (take_if("+")) integer();
      }
    }
    return result;
  }

  Label label(Label result) {
    if (take_if(".branchtargets")) {
      do {
        result.targets.push_back(name());
      } while (take_if(","));
    } else if (take_if(".callprototype") || take_if(".calltargets")) {
      // A call is checked against the function that it reaches.
      skip_to(";");
    }
    return result;
  }

  void statement(std::vector<Statement>& body) {
    if (take_if(";")) return;
    if (take_if("{")) {
      body.emplace_back(Brace::open);
      if (++open_braces_ > kMaxDepth) fail(concat("it nests more than ", kMaxDepth, " deep"));
    } else if (take_if("}")) {
      body.emplace_back(Brace::close);
      --open_braces_;
    } else if (take_if(".pragma")) {
      skip_to(";");
    } else if (take_if(".loc")) {
      body.emplace_back(location());
    } else if (ahead().starts_with('.')) {
      for (Variable& each : variables(linkage())) body.emplace_back(std::move(each));
      if (module_.unknown) body.emplace_back(*std::exchange(module_.unknown, std::nullopt));
    } else {
      Instruction instruction{.line = line()};
      if (take_if("@")) {
        instruction.guard = Operand{.kind = Operand::Kind::name, .is_negated = take_if("!")};
        instruction.guard->name = name();
      }
      instruction.form = dotted_name();
      if (!instruction.guard && take_if(":")) {
        body.emplace_back(label({.line = instruction.line, .name = instruction.form}));
        return;
      }
      instruction.operands = operands(";");
      body.emplace_back(std::move(instruction));
    }
  }

  Module module_;
  bool has_version_ = false;
  unsigned open_braces_ = 0;
};

}  // namespace

Module parse(std::string_view text) { return Parser({text}).module(); }

std::vector<Statement> parse_body(const Function& function) { return Parser(function.body).body(); }

std::vector<Operand> parse_initializer(const Variable& variable) {
  if (variable.initializer.text.empty()) return {};
  std::vector<Operand> values = Parser(variable.initializer).initial_values(variable);
  if (values.size() > variable.elements * variable.vector_size) {
    throw ValueError(concat("line ", variable.line, ": ", variable.name, " has too many initial values"));
  }
  return values;
}

std::string describe_type(const Variable& variable) {
  if (variable.dimensions.empty()) return concat(variable.type, variable.is_pointer ? ".ptr" : "");
  const bool shows_alignment = variable.alignment != 0 && variable.alignment != variable.elements;
  return concat(variable.type, '[', variable.elements ? std::to_string(variable.elements) : "", ']',
                shows_alignment ? concat(".align", variable.alignment) : "");
}

std::size_t size_of_described(std::string_view type) {
  const auto number_from = [&](std::size_t start) {
    std::size_t number = 1;
    if (start < type.size()) std::from_chars(type.data() + start, type.data() + type.size(), number);
    return number;
  };
  const std::size_t bracket = std::min(type.find('['), type.size());
  return number_from(type.find_first_of("123456789")) / 8 * number_from(bracket + 1);
}

}  // namespace cupola::ptx::syntax
