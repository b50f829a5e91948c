#include "launch/known_types.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "support/declaration.hpp"

namespace cupola {
namespace {

using Kind = Parameter::Kind;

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

}  // namespace

std::string_view without_qualifiers(std::string_view type) {
  for (const std::string_view word : {" const", " volatile", " restrict", " __restrict"}) {
    if (type.ends_with(word)) return without_qualifiers(type.substr(0, type.size() - word.size()));
  }
  return type;
}

const KnownType* look_up_type(std::string_view type) {
  // The libraries' complex types sit in inline namespaces that change with each release.
  const bool of_a_library =
      type.starts_with("cuda::std::") || type.starts_with("std::") || type.starts_with("thrust::");
  if (of_a_library && type.ends_with('>')) type.remove_prefix(find_last_outside(type, ':') + 1);
  const auto* found = std::ranges::find(kKnownTypes, type, &KnownType::spelling);
  return found == std::end(kKnownTypes) ? nullptr : found;
}

std::optional<VectorType> vector_of(std::string_view type) {
  if (type == "dim3") return VectorType{dtype_of<unsigned>(), 3, 4};
  std::size_t widest = 16;
  if (type.ends_with("4_16a") || type.ends_with("4_32a")) {
    widest = type.ends_with("32a") ? 32 : 16;
    type.remove_suffix(4);
  }
  // The count ends the name, except in __nv_fp8x4_e4m3 and its like.
  const bool is_fp8 = type.starts_with("__nv_fp8x") && type.size() > 9;
  const char count = is_fp8 ? type[9] : type.empty() ? '0' : type.back();
  if (count < '1' || count > '4') return std::nullopt;
  std::string name = is_fp8 ? concat("__nv_fp8", type.substr(10)) : std::string(type.substr(0, type.size() - 1));
  if (name.ends_with("longlong")) name.resize(name.size() - 4);
  if (name.starts_with('u')) name.replace(0, 1, "unsigned ");
  const KnownType* lane = look_up_type(name);
  if (!lane || lane->type.kind == DType::complex || lane->type.kind == DType::boolean) return std::nullopt;
  const auto lanes = static_cast<std::uint8_t>(count - '0');
  const std::size_t alignment = lanes == 3 ? lane->type.size() : std::min(lane->type.size() * lanes, widest);
  return VectorType{lane->type, lanes, static_cast<std::uint8_t>(alignment)};
}

std::string cuda_name_of(DType type) {
  std::string name;
  // Of `long` and `long long`, the later is what NVRTC calls int64_t.
  for (const KnownType& known : kKnownTypes) {
    if (known.type == type && (known.kind == Kind::number || name.empty())) name = known.spelling;
  }
  return type.kind == DType::complex && !name.empty() ? "cuda::std::" + name : name;
}

}  // namespace cupola
