#include "cupola/array/dtype.hpp"

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

struct Row {
  std::string_view name;
  std::string_view typestr;
  DType type;
};

constexpr Row kTypes[] = {
    {"bool", "b1", {DType::boolean, 8}},
    {"int8", "i1", {DType::signed_int, 8}},
    {"int16", "i2", {DType::signed_int, 16}},
    {"int32", "i4", {DType::signed_int, 32}},
    {"int64", "i8", {DType::signed_int, 64}},
    {"int128", "", {DType::signed_int, 128}},
    {"uint8", "u1", {DType::unsigned_int, 8}},
    {"uint16", "u2", {DType::unsigned_int, 16}},
    {"uint32", "u4", {DType::unsigned_int, 32}},
    {"uint64", "u8", {DType::unsigned_int, 64}},
    {"uint128", "", {DType::unsigned_int, 128}},
    {"float16", "f2", {DType::floating, 16}},
    {"float32", "f4", {DType::floating, 32}},
    {"float64", "f8", {DType::floating, 64}},
    {"bfloat16", "", {DType::bfloat, 16}},
    {"complex32", "", {DType::complex, 32}},
    {"complex64", "c8", {DType::complex, 64}},
    {"complex128", "c16", {DType::complex, 128}},
    {"float8_e3m4", "", {DType::float8_e3m4, 8}},
    {"float8_e4m3", "", {DType::float8_e4m3, 8}},
    {"float8_e4m3b11fnuz", "", {DType::float8_e4m3b11fnuz, 8}},
    {"float8_e4m3fn", "", {DType::float8_e4m3fn, 8}},
    {"float8_e4m3fnuz", "", {DType::float8_e4m3fnuz, 8}},
    {"float8_e5m2", "", {DType::float8_e5m2, 8}},
    {"float8_e5m2fnuz", "", {DType::float8_e5m2fnuz, 8}},
    {"float8_e8m0fnu", "", {DType::float8_e8m0fnu, 8}},
    {"float6_e2m3fn", "", {DType::float6_e2m3fn, 6}},
    {"float6_e3m2fn", "", {DType::float6_e3m2fn, 6}},
    {"float4_e2m1fn", "", {DType::float4_e2m1fn, 4}},
};

}  // namespace

DType DType::from_name(std::string_view name) {
  // As PyTorch names a byte that holds two.
  if (name == "float4_e2m1fn_x2") return {float4_e2m1fn, 4, 2};
  for (const Row& row : kTypes) {
    if (row.name == name) return row.type;
  }
  return {};
}

DType DType::from_typestr(std::string_view typestr) {
  if (typestr.size() < 3 || typestr[0] == '>') return {};
  for (const Row& row : kTypes) {
    if (row.typestr == typestr.substr(1)) return row.type;
  }
  return {};
}

void check_byte_order(DType type) {
  if (type.kind != DType::byte_swapped) return;
  throw TypeError(
      "the array's element type is big-endian, which is not one that a GPU reads; convert it with astype, or pass "
      "cupola.unchecked(x) for its bytes as they are");
}

std::string DType::typestr() const {
  for (const Row& row : kTypes) {
    if (row.type == *this && !row.typestr.empty()) return concat(bits == 8 ? "|" : "<", row.typestr);
  }
  return {};
}

std::string DType::string() const {
  for (const Row& row : kTypes) {
    if (row.type == DType{kind, bits}) return lanes == 1 ? std::string(row.name) : concat(row.name, "_x", lanes);
  }
  return bits ? concat("void", size() * 8) : "void";
}

}  // namespace cupola
