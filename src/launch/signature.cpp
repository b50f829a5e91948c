#include "cupola/launch/signature.hpp"

#include <algorithm>
#include <optional>

#include "cupola/support/text.hpp"

namespace cupola {
namespace {

using Kind = Parameter::Kind;

struct KnownType {
  std::string_view spelling;
  Kind kind;
  DType type;
};

// Spelt as the demangler spells them.
constexpr KnownType kKnownTypes[] = {
    {"bool", Kind::number, {DType::boolean, 8}},
    {"char", Kind::word, {DType::signed_int, 8}},
    {"signed char", Kind::number, {DType::signed_int, 8}},
    {"short", Kind::number, {DType::signed_int, 16}},
    {"int", Kind::number, {DType::signed_int, 32}},
    {"long", Kind::number, {DType::signed_int, 64}},
    {"long long", Kind::number, {DType::signed_int, 64}},
    {"__int128", Kind::number, {DType::signed_int, 128}},
    {"unsigned char", Kind::number, {DType::unsigned_int, 8}},
    {"unsigned short", Kind::number, {DType::unsigned_int, 16}},
    {"unsigned int", Kind::number, {DType::unsigned_int, 32}},
    {"unsigned long", Kind::number, {DType::unsigned_int, 64}},
    {"unsigned long long", Kind::number, {DType::unsigned_int, 64}},
    {"unsigned __int128", Kind::number, {DType::unsigned_int, 128}},
    {"__half", Kind::number, {DType::floating, 16}},
    {"__nv_bfloat16", Kind::number, {DType::bfloat, 16}},
    {"float", Kind::number, {DType::floating, 32}},
    {"double", Kind::number, {DType::floating, 64}},
    {"complex<float>", Kind::number, {DType::complex, 64}},
    {"complex<double>", Kind::number, {DType::complex, 128}},
    {"float2", Kind::aggregate, {DType::complex, 64}},
    {"double2", Kind::aggregate, {DType::complex, 128}},
    {"__nv_fp8_e4m3", Kind::aggregate, {DType::float8_e4m3fn, 8}},
    {"__nv_fp8_e5m2", Kind::aggregate, {DType::float8_e5m2, 8}},
};

int nesting(char letter) {
  if (std::string_view("(<[{").find(letter) != std::string_view::npos) return 1;
  return std::string_view(")>]}").find(letter) != std::string_view::npos ? -1 : 0;
}

/// The position of the last `wanted` outside all brackets. An opening bracket counts as outside its own pair.
std::size_t find_last_outside(std::string_view text, char wanted) {
  int depth = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    depth += nesting(text[i]);
    if (depth == 0 && text[i] == wanted) return i;
  }
  return std::string_view::npos;
}

std::vector<std::string_view> parameter_list(std::string_view declaration) {
  const std::size_t open = declaration.ends_with(')') ? find_last_outside(declaration, '(') : std::string_view::npos;
  if (open == std::string_view::npos) return {};
  std::string_view rest = declaration.substr(open + 1, declaration.size() - open - 2);
  std::vector<std::string_view> list;
  while (!rest.empty()) {
    const std::size_t comma = find_last_outside(rest, ',');
    list.push_back(trim(rest.substr(comma + 1)));
    rest = rest.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  std::ranges::reverse(list);
  return list;
}

std::string_view without_qualifiers(std::string_view type) {
  for (const std::string_view word : {" const", " volatile", " restrict", " __restrict"}) {
    if (type.ends_with(word)) return without_qualifiers(type.substr(0, type.size() - word.size()));
  }
  return type;
}

const KnownType* look_up(std::string_view type) {
  // The libraries' complex types sit in inline namespaces that change with each release.
  const bool of_a_library =
      type.starts_with("cuda::std::") || type.starts_with("std::") || type.starts_with("thrust::");
  if (of_a_library && type.ends_with('>')) type.remove_prefix(find_last_outside(type, ':') + 1);
  const auto* found = std::ranges::find(kKnownTypes, type, &KnownType::spelling);
  return found == std::end(kKnownTypes) ? nullptr : found;
}

DType element_type(std::string_view pointee) {
  const KnownType* known = look_up(pointee);
  // Byte pointers look at anything, and float2* is how vector loads of floats are written.
  if (!known || pointee == "char" || pointee == "unsigned char") return {};
  return known->kind == Kind::aggregate && known->type.kind == DType::complex ? DType() : known->type;
}

/// For a number, or one of CUDA's vectors such as float4.
std::uint8_t alignment_of(std::string_view type) {
  if (const KnownType* known = look_up(type)) {
    // std::complex is aligned only as its parts are.
    return known->type.size() / (known->kind == Kind::number && known->type.kind == DType::complex ? 2 : 1);
  }
  const int lanes = type.ends_with('4') ? 4 : type.ends_with('2') ? 2 : 0;
  if (lanes == 0) return 1;
  type.remove_suffix(1);
  if (type.starts_with('u')) type.remove_prefix(1);
  const KnownType* lane = look_up(type == "longlong" ? "long long" : type);
  return lane ? std::min<std::size_t>(lane->type.size() * lanes, 16) : 1;
}

void apply_declaration(Parameter& parameter, std::string_view spelling) {
  parameter.spelling = spelling;
  const std::string_view type = without_qualifiers(spelling);
  const std::size_t bracket = type.find_first_of("(<");
  const bool to_function_or_array = bracket != std::string_view::npos && type.substr(bracket).starts_with("(*");
  if ((type.ends_with('*') || type.ends_with('&') || to_function_or_array) && parameter.size == sizeof(void*)) {
    parameter.kind = Kind::pointer;
    const std::string_view pointee = without_qualifiers(type.substr(0, type.size() - 1));
    parameter.type = element_type(pointee);
    parameter.alignment = alignment_of(pointee);
  } else if (const KnownType* known = look_up(type); known && known->type.size() == parameter.size) {
    parameter.kind = known->kind;
    parameter.type = known->type;
  } else if (!known && alignment_of(type) > 1) {
    // One of CUDA's vectors, which is aligned as a whole.
    parameter.kind = Kind::aggregate;
    parameter.alignment = parameter.size / (type.back() - '0');
  }
}

void apply_ptx(Parameter& parameter, std::string_view type) {
  const auto bits = static_cast<std::uint8_t>(parameter.size * 8);
  if (type.find('[') != std::string_view::npos) {
    parameter.kind = Kind::aggregate;
    for (const int alignment : {2, 4, 8}) {
      if (type.ends_with(concat(".align", alignment))) parameter.alignment = alignment;
    }
  } else if (type.ends_with(".ptr") && parameter.size == sizeof(void*)) {
    parameter.kind = Kind::pointer;
  } else if (type == concat('f', bits)) {
    parameter.kind = Kind::number;
    parameter.type = {DType::floating, bits};
  } else if (type == concat('u', bits) || type == concat('s', bits)) {
    parameter.kind = Kind::word;
    parameter.type = {DType::signed_int, bits};
  }
}

std::string describe(const Parameter& parameter) {
  switch (parameter.kind) {
    case Kind::pointer: return "<pointer>";
    case Kind::number: return concat('<', parameter.type, '>');
    case Kind::word:
      return parameter.size == 8 ? "<pointer or 64-bit integer>" : concat('<', parameter.size * 8, "-bit integer>");
    case Kind::aggregate: return concat("<struct of ", format_bytes(parameter.size), '>');
    case Kind::unknown: break;
  }
  return concat('<', format_bytes(parameter.size), '>');
}

}  // namespace

Signature::Signature(std::string name, std::vector<Parameter> layout, std::string_view declaration,
                     std::span<const std::string> ptx)
    : name_(std::move(name)), parameters_(std::move(layout)) {
  const std::vector<std::string_view> declared = parameter_list(declaration);
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    Parameter& parameter = parameters_[i];
    if (declared.size() == parameters_.size()) apply_declaration(parameter, declared[i]);
    // A name alone does not tell an enum from a struct.
    if (parameter.kind == Kind::unknown && ptx.size() == parameters_.size()) apply_ptx(parameter, ptx[i]);
    if (parameter.spelling.empty()) parameter.spelling = describe(parameter);
  }
}

std::string Signature::string() const {
  std::vector<std::string> spellings;
  spellings.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) spellings.push_back(parameter.spelling);
  return concat(name_, '(', join(spellings), ')');
}

std::string source_name(const std::string& symbol) {
  std::string name = demangle(symbol);
  if (name.ends_with(')')) name.resize(std::min(name.size(), find_last_outside(name, '(')));
  // Only templates have their return type in the symbol, and a kernel's is void.
  return name.starts_with("void ") ? name.substr(5) : name;
}

}  // namespace cupola
