#include "compiler/instance_names.hpp"

#include <set>

#include "compiler/cache/digest.hpp"
#include "compiler/source/declarations.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr std::string_view kType = "__cupola_t_";
constexpr std::string_view kValue = "__cupola_v_";

constexpr std::pair<std::string_view, std::string_view> kHeaderOfType[] = {
    {"__half", "cuda_fp16.h"},
    {"__nv_bfloat16", "cuda_bf16.h"},
    {"__nv_fp8_", "cuda_fp8.h"},
    {"cuda::std::complex", "cuda/std/complex"},
    {"cupola::view", "cupola/kernel.cuh"},
};

}  // namespace

std::string read_in_scope(std::string_view scope, std::string_view text, bool is_type) {
  return scope.empty() ? std::string(text)
                       : concat(scope, "::", is_type ? kType : kValue, to_hex(concat(scope, ' ', text)));
}

std::string declarations_for(const std::vector<std::string>& names) {
  const std::string all = join(names);
  const Words words = to_words(all);
  std::string scoped;
  for (const std::string& word : std::set(words.begin(), words.end())) {
    if (!word.starts_with(kType) && !word.starts_with(kValue)) continue;
    const std::string both = from_hex(word.substr(kType.size()));
    const std::size_t blank = both.find(' ');
    scoped +=
        concat("\nnamespace ", both.substr(0, blank), word.starts_with(kType) ? " { using " : " { constexpr auto ",
               word, " = ", both.substr(blank + 1), "; }");
  }
  std::string text;
  for (const auto& [type, header] : kHeaderOfType) {
    if ((all + scoped).find(type) != std::string::npos) text += concat("\n\n#include <", header, ">\n");
  }
  return scoped.empty() ? text : concat(text, "\n", scoped);
}

}  // namespace cupola::compiler
