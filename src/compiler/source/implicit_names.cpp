#include "compiler/source/implicit_names.hpp"

#include <algorithm>

#include "compiler/source/lexer.hpp"
#include "compiler/source/standard_headers.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

/// One by one, since a program may declare the others itself. The integers are those of cuda::std under NVRTC.
constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
    {"signed char", "int8_t"},
    {"short", "int16_t"},
    {"int", "int32_t"},
    {"long long", "int64_t intptr_t"},
    {"long", "ssize_t off_t"},
    {"unsigned char", "uint8_t u_int8_t u_char"},
    {"unsigned short", "uint16_t u_int16_t u_short ushort"},
    {"unsigned", "uint32_t u_int32_t u_int uint"},
    {"unsigned long long", "uint64_t u_int64_t uintptr_t"},
    {"unsigned long", "u_long ulong"},
    {"float", "float_t"},
    {"double", "double_t"},
    {"decltype(nullptr)", "nullptr_t"},
};

constexpr std::string_view kLimits =
    "CHAR_BIT CHAR_MIN CHAR_MAX SCHAR_MIN SCHAR_MAX UCHAR_MAX SHRT_MIN SHRT_MAX USHRT_MAX INT_MIN INT_MAX UINT_MAX "
    "LONG_MIN LONG_MAX ULONG_MAX LLONG_MIN LLONG_MAX ULLONG_MAX";

/// The header warns unless it is told that the compiler asks for it.
constexpr const char* kDeviceRuntime = R"(#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <cuda_device_runtime_api.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
)";

bool starts_with_any(std::string_view name, std::string_view prefixes) {
  return std::ranges::any_of(split(prefixes, ' '), [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_integer_type(std::string_view name) { return starts_with_any(name, "int uint") && name.ends_with("_t"); }

bool is_integer_macro(std::string_view name) {
  return starts_with_any(name, "INT UINT SIZE_MAX PTRDIFF_") &&
         (name.ends_with("_MIN") || name.ends_with("_MAX") || name.ends_with("_C"));
}

}  // namespace

std::vector<std::string> global_declarations(std::string_view name) {
  if (name.empty()) return {};
  for (const auto& [type, names] : kTypes) {
    if (has_word(names, name)) return {concat("typedef ", type, " ", name, ";\n")};
  }
  if (std::string macro = standard_macro(name); !macro.empty()) return {std::move(macro)};
  if (has_word(kLimits, name)) return {include_own("limits.h")};
  if (is_integer_type(name) || is_integer_macro(name)) return {include_own("stdint.h")};
  if (starts_with_any(name, "FLT_ DBL_")) return {include_own("float.h")};
  if (has_word("__builtin_inff __builtin_huge_valf", name)) {
    return {concat("#define ", name, "() __builtin_bit_cast(float, 0x7f800000)\n")};
  }
  if (name == "offsetof") return {include_own("stddef.h")};
  if (name == "CUtensorMap") return {"#include <cuda.h>\n"};
  if (name.size() > 4 && name.starts_with("cuda") && name[4] >= 'A' && name[4] <= 'Z') return {kDeviceRuntime};
  return {};
}

std::vector<std::string> std_declarations(std::string_view name) {
  if (name.empty()) return {};
  const std::string from_global = concat("namespace std { using ::", name, "; }\n");
  // Older toolkits have only some of the math functions in cuda::std.
  if (is_math_function(name)) return {include_own("cmath"), from_global};
  if (has_word("size_t ptrdiff_t memcpy memset printf malloc free clock clock_t", name)) return {from_global};
  if (has_word("nullptr_t byte max_align_t", name)) return {include_own("cstddef")};
  if (is_integer_type(name)) return {include_own("cstdint")};
  if (has_word("min max clamp", name)) return {include_own("algorithm")};
  if (name == "numeric_limits") return {include_own("limits")};
  return {include_own("type_traits") + include_own("utility")};
}

bool is_implicit_macro(std::string_view name) { return has_word(kLimits, name) || !standard_macro(name).empty(); }

void FastIntegerUse::scan(std::string_view text) {
  if (text.find("int_fast") == std::string_view::npos && text.find("INT_FAST") == std::string_view::npos) return;
  const std::string joined = join_lines(text);
  Lexer lexer(joined);
  for (std::string_view before, token = lexer.next(), after; !token.empty(); before = token, token = after) {
    after = lexer.next();
    if (!starts_with_any(token,
                         "int_fast16 int_fast32 uint_fast16 uint_fast32 INT_FAST16 INT_FAST32 UINT_FAST16 UINT_FAST32"))
      continue;
    is_used = true;
    // `typedef int int_fast32_t;` or `using int_fast32_t = int;`, but not `using T = std::int_fast32_t;`.
    is_declared |= token.ends_with("_t") &&
                   (before == "using" || (after == ";" && before != ":" && before != "::" && before != "="));
  }
}

}  // namespace cupola::compiler
