#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/nvjitlink.hpp"

namespace cupola::compiler {

struct LinkInput {
  nvJitLinkInputType type;
  std::string image;
  std::string name;
};

/// Keeps the PTX of a cubin that nvJitLink has made from `inputs` with `flags`: that of each input, and for LTO-IR the
/// result of a second link. Where an input's PTX is not known it keeps nothing, and the emulated GPU refuses the cubin.
void keep_linked_ptx(std::string_view cubin, const std::vector<LinkInput>& inputs, std::vector<std::string> flags);

/// Adds the flag that keeps nvJitLink from starting the driver for a cache of its own, where it has one.
void turn_linker_cache_off(std::vector<std::string>& flags);
/// The same, for NVRTC.
void turn_compiler_cache_off(std::vector<std::string>& flags);

}  // namespace cupola::compiler
