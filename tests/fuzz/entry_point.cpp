#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const cupola::ValueError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
