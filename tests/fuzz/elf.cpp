#include "compiler/image/image.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace cupola::compiler;
  // This also reaches host objects and archives.
  ImageFacts facts;
  read_binary(input, facts);
}
