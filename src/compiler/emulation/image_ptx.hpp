#pragma once

// Which PTX the emulated GPU runs for an image.

#include <span>

#include "compiler/emulation/ptx_store.hpp"
#include "compiler/image/fatbin.hpp"

namespace cupola::compiler {

/// Notes that a cubin or a fatbin was made from `sources`. Bytes may follow the image.
void keep_ptx(std::string_view image, const PtxSources& sources);

/// The PTX that an image is, holds or was made from. `name` is for PTX that has none yet.
PtxSources find_ptx(std::string_view image, const std::string& name = "ptx");

/// The PTX of the newest of `entries` that the emulated GPU can run. Failing that it is that of the oldest, so
/// that the refusal names the architecture.
PtxSources best_ptx(std::span<const FatbinEntry> entries, const std::string& name = "ptx");

/// Whether the emulated GPU is in use, and would refuse this cubin for want of its PTX.
bool lacks_ptx(std::string_view image);

}  // namespace cupola::compiler
