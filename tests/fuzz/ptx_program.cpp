// The emulator's loader: the parser, the linker and the decoding of every instruction.

#include "fuzz.hpp"
#include "program/module.hpp"

void fuzz(std::string_view input) {
  using namespace cupola::emulator;
  const PtxSource source{std::string(input)};
  try {
    const Module module({&source, 1});
  } catch (const LoadError& error) {
    throw cupola::ValueError(error.what());
  }
}
