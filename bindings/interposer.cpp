// cupola.emulate() loads this library globally. NVIDIA's own bindings look in the process before they look in NVRTC,
// nvJitLink or nvFatbin, so they call these functions, and their cubins run on the emulated GPU too.

#include <cstdint>

#include "compiler/emulation/recording.hpp"

// Each takes at most six integers and pointers, which both processors pass in registers.
using Word = std::uintptr_t;
using Forward = int (*)(Word, Word, Word, Word, Word, Word);

#define CUPOLA_INTERPOSE(name)                                                                       \
  extern "C" int name(Word a, Word b, Word c, Word d, Word e, Word f) {                              \
    return reinterpret_cast<Forward>(cupola::compiler::recording_function(#name))(a, b, c, d, e, f); \
  }

CUPOLA_INTERPOSE(nvrtcCompileProgram)
CUPOLA_INTERPOSE(nvrtcGetCUBIN)
CUPOLA_INTERPOSE(nvJitLinkCreate)
CUPOLA_INTERPOSE(nvJitLinkAddData)
CUPOLA_INTERPOSE(nvJitLinkAddFile)
CUPOLA_INTERPOSE(nvJitLinkGetLinkedCubin)
CUPOLA_INTERPOSE(nvJitLinkDestroy)
CUPOLA_INTERPOSE(nvFatbinAddPTX)
CUPOLA_INTERPOSE(nvFatbinAddCubin)
CUPOLA_INTERPOSE(nvFatbinGet)
CUPOLA_INTERPOSE(nvFatbinDestroy)
