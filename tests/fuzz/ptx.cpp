#include "compiler/image/image.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace cupola::compiler;
  ImageFacts facts;
  read_ptx(clean_ptx(std::string(input), "input"), facts);
}
