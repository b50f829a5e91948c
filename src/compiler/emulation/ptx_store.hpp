#pragma once

// The PTX that binary images were made from, kept under their hashes for the emulated GPU, which runs nothing else.
// It stays in memory, and in the cache's folder for other processes.

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

struct PtxSource {
  /// What reports call it, where it has no line information.
  std::string name;
  std::string text;

  friend bool operator==(const PtxSource&, const PtxSource&) = default;
};

/// Sources that are linked together. There are none where the PTX is not known.
using PtxSources = std::vector<PtxSource>;

/// Replaces what was kept for `key`, since one cubin can come from PTX with other line numbers.
void store_ptx(std::string_view key, const PtxSources& sources);
PtxSources stored_ptx(std::string_view key);

}  // namespace cupola::compiler
