// The symbols that dlsym and the linker find. One signature serves all, so cuda.h is left out: no function that is
// supported takes more than 16 words, or a floating-point argument.

#include <cstdint>

#include "driver/core/look_up.hpp"

using Word = std::uintptr_t;
using Forward = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

#define CUPOLA_SYMBOL(symbol, name, version, per_thread_stream)                                                        \
  extern "C" [[gnu::visibility("default")]] int symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, \
                                                       Word i, Word j, Word k, Word l, Word m, Word n, Word o,         \
                                                       Word p) {                                                       \
    static void* const address = cupola::emulator::driver::look_up(name, version, per_thread_stream);                  \
    return reinterpret_cast<Forward>(address)(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);                         \
  }
#include "symbols.inc"
