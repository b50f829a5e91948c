#include "launch/deduction.hpp"

#include <algorithm>

#include "compiler/instance_names.hpp"
#include "cupola/support/error.hpp"
#include "launch/known_types.hpp"
#include "launch/view_parameter.hpp"
#include "support/strings.hpp"

namespace cupola {
namespace {

using compiler::Words;
using Given = Argument::Kind;
using Values = std::map<std::string, Words>;

constexpr int kMostAliases = 16;

/// C++ has several types for these elements. The one that the source gives to templates is taken, so that its
/// specialisations and traits apply.
constexpr std::pair<DType, const char*> kTwins[] = {
    {dtype_of<std::int64_t>(), "int64_t"},
    {dtype_of<std::int64_t>(), "std::int64_t"},
    {dtype_of<std::int64_t>(), "cuda::std::int64_t"},
    {dtype_of<std::int64_t>(), "long long"},
    {dtype_of<std::int64_t>(), "long"},
    {dtype_of<std::int64_t>(), "long int"},
    {dtype_of<std::int64_t>(), "ptrdiff_t"},
    {dtype_of<std::uint64_t>(), "uint64_t"},
    {dtype_of<std::uint64_t>(), "std::uint64_t"},
    {dtype_of<std::uint64_t>(), "cuda::std::uint64_t"},
    {dtype_of<std::uint64_t>(), "unsigned long long"},
    {dtype_of<std::uint64_t>(), "unsigned long"},
    {dtype_of<std::uint64_t>(), "size_t"},
    {dtype_of<std::uint64_t>(), "std::size_t"},
    {dtype_of<std::int8_t>(), "int8_t"},
    {dtype_of<std::int8_t>(), "signed char"},
    {dtype_of<std::uint8_t>(), "uint8_t"},
    {dtype_of<std::uint8_t>(), "unsigned char"},
    {dtype_of<char>(), "char"},
};

Words substitute(const Words& words, const Values& values) {
  Words result;
  for (const std::string& word : words) {
    const auto value = !result.empty() && result.back() == "::" ? values.end() : values.find(word);
    if (value == values.end()) result.push_back(word);
    if (value != values.end()) result.insert(result.end(), value->second.begin(), value->second.end());
  }
  return result;
}

/// A type as `name<arguments>`, and what follows it.
struct Type {
  /// With its namespaces. It is empty for a member of a template, which is never deduced.
  std::string name;
  std::vector<Words> arguments;
  bool is_const = false;
  int pointers = 0;

  Type(const Words& words, const compiler::Declarations& known, int depth = 0) {
    auto at = words.begin();
    const auto skip_qualifiers = [&] {
      for (; at != words.end() && has_word("const volatile typename struct __grid_constant__", *at); ++at) {
        is_const |= *at == "const";
      }
    };
    skip_qualifiers();
    while (at != words.end() && (name.empty() || name.ends_with("::") || *at == "::")) name += *at++;
    if (at != words.end() && *at == "<") {
      const auto open = at;
      for (int nesting = 0; at != words.end() && (nesting += (*at == "<") - (*at == ">")) > 0;) ++at;
      arguments = compiler::split_list({open + 1, at});
      if (at != words.end()) ++at;
    }
    if (at != words.end() && *at == "::") name.clear();
    skip_qualifiers();
    pointers = static_cast<int>(std::count(at, words.end(), "*"));
    if (pointers == 0 && std::count(at, words.end(), "[") > 0) pointers = 1;
    if (depth < kMostAliases) expand_alias(known, depth);
  }

  std::string_view last_name() const { return std::string_view(name).substr(name.rfind(':') + 1); }

 private:
  void expand_alias(const compiler::Declarations& known, int depth) {
    const auto alias = known.aliases.find(std::string(last_name()));
    if (alias == known.aliases.end() || arguments.empty() || name == "cupola::view") return;
    Values values;
    for (std::size_t i = 0; const compiler::TemplateParameter& parameter : alias->second.parameters) {
      values[parameter.name] = i < arguments.size() ? arguments[i++] : substitute(parameter.default_value, values);
    }
    Type expanded(substitute(alias->second.type, values), known, depth + 1);
    expanded.is_const |= is_const;
    expanded.pointers += pointers;
    *this = std::move(expanded);
  }
};

/// What decides a template argument. A stronger one overrules a weaker, which is then converted.
enum class Strength { python_number, typed_number, array };

struct Deduced {
  std::string value;
  /// The same for data that may not be written, or "".
  std::string const_value;
  Strength strength;
  std::size_t argument;
};

class Deduction {
 public:
  Deduction(const compiler::KernelDeclaration& kernel, const std::vector<Words>& given,
            const compiler::ModuleSource& source)
      : kernel_(kernel), given_(given), source_(source) {
    if (given.size() > kernel.template_parameters.size()) refuse("too many template arguments are given");
    for (std::size_t index = 0; index < kernel.template_parameters.size(); ++index) {
      if (is_given(index)) continue;
      const compiler::TemplateParameter& parameter = kernel.template_parameters[index];
      if (parameter.is_pack) refuse(concat("the pack ", parameter.name, " is not deduced; ", naming_advice()));
      if (!parameter.name.empty()) open_.insert(parameter.name);
    }
  }

  void match(std::span<const Argument> arguments) {
    if (const std::size_t count = kernel_.parameters.size(); count != arguments.size()) {
      throw TypeError(
          concat(kernel_, " takes ", count, count == 1 ? " argument" : " arguments", ", got ", arguments.size()));
    }
    for (index_ = 0; index_ < arguments.size(); ++index_) {
      argument_ = &arguments[index_];
      const Words& words = kernel_.parameters[index_];
      if (argument_->kind == Given::pointer || type(words).pointers > 0) {
        for (const std::string& word : words) in_memory_.emplace(word, index_);
      }
      match_parameter(type(words));
    }
  }

  std::string expression(bool is_overloaded) const {
    const std::string scope = kernel_.name.substr(0, std::max<std::size_t>(kernel_.name.rfind(':') + 1, 2) - 2);
    Values values;
    std::vector<std::string> list;
    std::size_t needed = given_.size();
    for (const compiler::TemplateParameter& parameter : kernel_.template_parameters) {
      const std::optional<Words> own = is_given(list.size()) ? given_[list.size()] : value_of(parameter);
      if (own) needed = list.size() + 1;
      const std::string text =
          compiler::spell(values[parameter.name] = own ? *own : substitute(parameter.default_value, values));
      list.push_back(own ? text : compiler::read_in_scope(scope, text, parameter.is_type));
    }
    // The compiler reads the last defaults by itself, in their own scope.
    list.resize(needed);
    std::string instance = concat(kernel_.name, '<', join(list), '>');
    if (!is_overloaded) return instance;
    std::vector<std::string> parameters;
    for (Words words : kernel_.parameters) {
      std::erase(words, "__grid_constant__");
      parameters.push_back(compiler::spell(substitute(words, values)));
    }
    return concat("static_cast<", compiler::read_in_scope(scope, concat("void (*)(", join(parameters), ')'), true),
                  ">(", instance, ')');
  }

 private:
  bool is_given(std::size_t index) const { return index < given_.size() && given_[index] != Words{"auto"}; }

  Type type(const Words& words) const { return {words, source_.declarations()}; }
  bool is_open(const Type& pattern) const { return pattern.arguments.empty() && open_.contains(pattern.name); }
  Strength array_strength() const { return argument_->is_unchecked ? Strength::typed_number : Strength::array; }
  bool is_read_only() const { return argument_->operand.is_read_only; }

  std::string spelling(DType element) const {
    if (element.kind == DType::complex && source_.mentions("thrust/complex.h")) {
      return replace_all(cuda_name_of(element), "cuda::std", "thrust");
    }
    for (const auto& [type, name] : kTwins) {
      if (type == element && source_.declarations().template_arguments.contains(name)) return name;
    }
    std::string name = cuda_name_of(element);
    if (name.empty()) refuse(concat("argument ", index_ + 1, " is ", element, ", which CUDA has no type for"));
    return name;
  }

  void match_parameter(const Type& pattern) {
    const Argument& argument = *argument_;
    if (argument.kind != Given::pointer) {
      if (pattern.pointers == 0) match_number(pattern);
    } else if (pattern.pointers == 1) {
      match_element(pattern, argument.type, array_strength(), false);
    } else if (pattern.pointers == 0 && argument.axes.rank >= 0) {
      match_view(pattern);
    } else if (pattern.pointers == 0 && is_open(pattern) && argument.type.is_known()) {
      deduce(pattern, {spelling(argument.type) + '*', "", array_strength()});
    }
  }

  void match_number(const Type& pattern) {
    const Argument& argument = *argument_;
    if (argument.type.is_known()) return match_element(pattern, argument.type, Strength::typed_number, false);
    // The types that lose nothing of a Python number.
    if (argument.kind == Given::bytes) return;
    const DType widest = argument.kind == Given::integer ? dtype_of<std::int64_t>()
                         : argument.kind == Given::real  ? dtype_of<double>()
                                                         : DType{DType::complex, 128};
    match_element(pattern, widest, Strength::python_number, false);
  }

  void match_element(const Type& pattern, DType element, Strength strength, bool may_be_const) {
    if (!element.is_known()) return;
    if (is_open(pattern)) {
      const std::string name = spelling(element);
      deduce(pattern, {name, may_be_const && !pattern.is_const ? "const " + name : "", strength});
    } else if (pattern.last_name() == "complex" && pattern.arguments.size() == 1 && element.kind == DType::complex) {
      const DType part{DType::floating, static_cast<std::uint8_t>(element.bits / 2)};
      match_element(type(pattern.arguments[0]), part, strength, false);
    }
  }

  void match_view(const Type& pattern) {
    const Argument& argument = *argument_;
    if (is_open(pattern)) {
      if (!argument.type.is_known()) return;
      const std::string rest = concat(spelling(argument.type), ", ", argument.axes.rank, '>');
      return deduce(pattern,
                    {"cupola::view<" + rest, is_read_only() ? "cupola::view<const " + rest : "", Strength::array});
    }
    const std::vector<Words>& parts = pattern.arguments;
    const bool is_alias = pattern.last_name() == "view";
    if (parts.empty() || (!is_alias && pattern.last_name() != "mdspan")) return;
    if (const Type element = type(parts[0]); element.pointers == 0) {
      match_element(element, argument.type, array_strength(), is_read_only());
    }
    if (parts.size() > 1) is_alias ? deduce_text(parts[1], concat(argument.axes.rank)) : match_extents(parts[1]);
    if (parts.size() < 3) return;
    const bool is_left = argument.is_strided && is_column_major(argument.axes);
    deduce_text(parts[2], concat(kLayout, is_left ? "left" : argument.is_strided ? "stride" : "right"));
  }

  void match_extents(const Words& words) {
    const std::string rank = concat(argument_->axes.rank);
    deduce_text(words, concat("cuda::std::dextents<long long, ", rank, '>'));
    const Type pattern = type(words);
    const std::vector<Words>& parts = pattern.arguments;
    if (parts.empty()) return;
    const bool is_rank_first = pattern.last_name() == "dims";
    deduce_text(parts[0], is_rank_first ? rank : "long long");
    if (parts.size() == 2 && (is_rank_first || pattern.last_name() == "dextents")) {
      deduce_text(parts[1], is_rank_first ? "long long" : rank);
    }
  }

  void deduce_text(const Words& words, std::string value) {
    if (words.size() == 1) deduce(type(words), {std::move(value), "", Strength::array});
  }

  void deduce(const Type& pattern, Deduced now) {
    if (!is_open(pattern)) return;
    now.argument = index_;
    const auto [entry, is_new] = deduced_.try_emplace(pattern.name, now);
    Deduced& known = entry->second;
    if (is_new || now.strength < known.strength) return;
    if (now.strength > known.strength) {
      known = std::move(now);
    } else if (now.value == known.value) {
      if (now.const_value.empty()) known.const_value.clear();
    } else if (now.strength == Strength::python_number) {
      // An int goes into a double, and a double into a complex number.
      if (known.value == spelling(dtype_of<std::int64_t>()) || now.value.ends_with('>')) known = std::move(now);
    } else if (now.value.starts_with(kLayout)) {
      known.value = concat(kLayout, "stride");
    } else {
      refuse(concat(pattern.name, " is ", known.value, " by argument ", known.argument + 1, " and ", now.value,
                    " by argument ", index_ + 1));
    }
  }

  /// Nothing where its default holds.
  std::optional<Words> value_of(const compiler::TemplateParameter& parameter) const {
    const auto found = deduced_.find(parameter.name);
    const auto memory = in_memory_.find(parameter.name);
    const bool is_weak = found == deduced_.end() || found->second.strength == Strength::python_number;
    if (is_weak && !parameter.default_value.empty()) return std::nullopt;
    // A number must not decide how memory is read.
    if (is_weak && memory != in_memory_.end()) {
      refuse(concat(parameter.name, " cannot be deduced from argument ", memory->second + 1,
                    "; pass an array with a dtype for a pointer or a view, or ", naming_advice()));
    }
    if (found == deduced_.end()) refuse(concat("no argument tells ", parameter.name, "; ", naming_advice()));
    return compiler::to_words(found->second.const_value.empty() ? found->second.value : found->second.const_value);
  }

  std::string naming_advice() const {
    return concat("give it in the kernel's name, as in \"", kernel_.name, "<...>\"");
  }
  [[noreturn]] void refuse(std::string_view cause) const { throw TypeError(concat(kernel_, ": ", cause)); }

  static constexpr std::string_view kLayout = "cuda::std::layout_";

  const compiler::KernelDeclaration& kernel_;
  const std::vector<Words>& given_;
  const compiler::ModuleSource& source_;
  /// The template parameters that are to be deduced.
  std::set<std::string> open_;
  std::map<std::string, Deduced> deduced_;
  /// The words in the parameters that are given memory, each with the first such parameter.
  std::map<std::string, std::size_t> in_memory_;
  std::size_t index_ = 0;
  const Argument* argument_ = nullptr;
};

}  // namespace

std::string deduce_instance(const compiler::KernelDeclaration& kernel, const std::vector<Words>& given,
                            std::span<const Argument> arguments, const compiler::ModuleSource& source,
                            bool is_overloaded) {
  Deduction deduction(kernel, given, source);
  deduction.match(arguments);
  return deduction.expression(is_overloaded);
}

}  // namespace cupola
