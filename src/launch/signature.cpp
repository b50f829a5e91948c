#include "cupola/launch/signature.hpp"

#include <algorithm>
#include <optional>

#include "cupola/support/text.hpp"
#include "launch/known_types.hpp"
#include "launch/view_parameter.hpp"
#include "support/declaration.hpp"

namespace cupola {
namespace {

using Access = Parameter::Access;
using Kind = Parameter::Kind;

/// What a pointer or reference leads to, with its qualifiers. For an array that is its element, and for a function "".
std::optional<std::string_view> pointee_of(std::string_view type) {
  if (type.ends_with("&&")) type.remove_suffix(1);
  if (type.ends_with('*') || type.ends_with('&')) return type.substr(0, type.size() - 1);
  // "float const (*) [4][3]" or "float (*)(int)".
  const bool is_array = type.ends_with(']');
  if (!is_array && !type.ends_with(')')) return std::nullopt;
  while (type.ends_with(']') && type.rfind('[') != std::string_view::npos) type = trim(type.substr(0, type.rfind('[')));
  if (!is_array) type = type.substr(0, find_last_outside(type, '('));
  if (type.ends_with("(*)") || type.ends_with("(&)")) return is_array ? trim(type.substr(0, type.size() - 3)) : "";
  return type.ends_with("*)") ? std::optional<std::string_view>("") : std::nullopt;
}

void apply_pointee(Parameter& parameter, std::string_view qualified) {
  const std::string_view pointee = without_qualifiers(qualified);
  parameter.kind = Kind::pointer;
  parameter.access =
      qualified.find(" const", pointee.size()) == std::string_view::npos ? Access::unknown : Access::read;
  if (pointee.ends_with('*')) {
    parameter.type = dtype_of<std::uint64_t>();
  } else if (const std::optional<VectorType> vector = vector_of(pointee)) {
    parameter.type = vector->element;
    parameter.lanes = vector->lanes;
    parameter.alignment = vector->alignment;
  } else if (const KnownType* known = look_up_type(pointee)) {
    // Byte pointers look at anything.
    if (pointee != "char" && pointee != "unsigned char") parameter.type = known->type;
    // std::complex is aligned only as its parts are.
    parameter.alignment = known->type.size() / (known->type.kind == DType::complex ? 2 : 1);
  }
}

void repeat_member(Parameter& parameter, DType type) {
  if (type.kind == DType::complex) type = {DType::floating, static_cast<std::uint8_t>(type.bits / 2)};
  for (std::size_t at = 0; at < parameter.size; at += type.size()) parameter.members.push_back({at, type});
}

void apply_view(Parameter& parameter, ViewType view) {
  apply_pointee(parameter, view.element);
  parameter.kind = Kind::view;
  parameter.spelling = describe_view(view);
  const std::string_view element = without_qualifiers(view.element);
  if (const KnownType* known = look_up_type(element)) view.element_size = known->type.size();
  if (parameter.lanes > 1 || element.ends_with('*')) view.element_size = parameter.type.size() * parameter.lanes;
  parameter.view = std::move(view);
}

void apply_members(Parameter& parameter, const std::vector<StructMember>& members) {
  // See compiler/source/member_probe.cpp.
  if (!members[0].type.is_known()) {
    if (parameter.view) parameter.view->element_size = members[0].offset;
    return;
  }
  if (parameter.kind == Kind::unknown) parameter.kind = Kind::aggregate;
  parameter.members = members;
}

void apply_declaration(Parameter& parameter, std::string_view spelling) {
  parameter.spelling = spelling;
  const std::string_view type = without_qualifiers(spelling);
  if (const auto pointee = pointee_of(type); pointee && parameter.size == sizeof(void*)) {
    apply_pointee(parameter, *pointee);
  } else if (const KnownType* known = look_up_type(type); known && known->type.size() == parameter.size) {
    parameter.kind = known->kind;
    parameter.type = known->type;
    repeat_member(parameter, known->type);
  } else if (const auto vector = vector_of(type); vector && vector->element.size() * vector->lanes == parameter.size) {
    parameter.kind = Kind::aggregate;
    parameter.alignment = vector->element.size();
    repeat_member(parameter, vector->element);
  } else if (std::optional<ViewType> view = parse_view(type, parameter.size)) {
    apply_view(parameter, std::move(*view));
  }
}

/// Code that an earlier release stored may have a namesake's declaration.
bool contradicts(std::string_view declared, std::string_view ptx) {
  const bool is_float = declared == "float" || declared == "double";
  return is_float ? ptx.starts_with('u') || ptx.starts_with('s') : ptx.starts_with('f');
}

void apply_use(Parameter& parameter, ParameterUse use) {
  parameter.role = use.role;
  // Its extents are part of the addresses of stores to other arrays, which PTX cannot tell from its pointer.
  if (parameter.view && parameter.access == Access::read) return;
  // Const can be cast away, but is believed over a mere possibility.
  const auto least = parameter.access == Access::read ? ParameterUse::Store::certain : ParameterUse::Store::possible;
  parameter.access = use.store >= least ? Access::write : Access::read;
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
    parameter.members = {{0, parameter.type}};
  }
}

std::string describe(const Parameter& parameter) {
  switch (parameter.kind) {
    case Kind::pointer: return "<pointer>";
    case Kind::number: return concat('<', parameter.type, '>');
    case Kind::word:
      return parameter.size == 8 ? "<pointer or 64-bit integer>" : concat('<', parameter.size * 8, "-bit integer>");
    case Kind::aggregate: return concat("<struct of ", format_bytes(parameter.size), '>');
    case Kind::view:
    case Kind::unknown: break;
  }
  return concat('<', format_bytes(parameter.size), '>');
}

}  // namespace

Signature::Signature(std::string name, std::vector<Parameter> layout, std::string_view declaration,
                     std::span<const std::string> ptx)
    : Signature(std::move(name), std::move(layout), KernelTypes{std::string(declaration), {ptx.begin(), ptx.end()}}) {}

Signature::Signature(std::string name, std::vector<Parameter> layout, const KernelTypes& types)
    : name_(std::move(name)), parameters_(std::move(layout)) {
  const std::size_t count = parameters_.size();
  const std::vector<std::string_view> declared = parameter_list(types.declaration);
  const bool has_ptx = types.ptx.size() == count;
  bool is_declared = declared.size() == count;
  for (std::size_t i = 0; is_declared && has_ptx && i < count; ++i)
    is_declared = !contradicts(declared[i], types.ptx[i]);
  for (std::size_t i = 0; i < count; ++i) {
    Parameter& parameter = parameters_[i];
    if (is_declared) apply_declaration(parameter, declared[i]);
    // A name alone does not tell an enum from a struct.
    if (parameter.kind == Kind::unknown && has_ptx) apply_ptx(parameter, types.ptx[i]);
    if (i < types.members.size() && !types.members[i].empty()) apply_members(parameter, types.members[i]);
    if (types.uses.size() == count) apply_use(parameter, types.uses[i]);
    if (parameter.spelling.empty()) parameter.spelling = describe(parameter);
    if (parameter.view) view_bytes_ += parameter.size;
  }
}

std::string Signature::string() const {
  std::vector<std::string> spellings;
  spellings.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) spellings.push_back(parameter.spelling);
  return concat(name_, '(', join(spellings), ')');
}

std::string source_name(const std::string& symbol) { return std::string(function_name(demangle(symbol))); }

}  // namespace cupola
