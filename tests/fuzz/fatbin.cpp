#include "compiler/image/image.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace cupola::compiler;
  ImageFacts facts;
  if (read_fatbin(input, facts) > input.size()) __builtin_trap();
}
