#include "compiler/cache/entry.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace cupola::compiler;
  decode_entry(input);
  // No mutation gets past the checksum, so the fields are also read without it.
  const std::string encoded = encode_entry(decode_fields(input));
  if (encode_entry(decode_entry(encoded).value()) != encoded) __builtin_trap();
}
