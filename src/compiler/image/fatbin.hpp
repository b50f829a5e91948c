#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// One image of a fatbin.
struct FatbinEntry {
  /// 80 for sm_80 or compute_80.
  std::uint32_t architecture = 0;
  std::string_view image;
};

/// The entries that are PTX or cubins, and not compressed. Throws ValueError for a fatbin that is damaged.
std::vector<FatbinEntry> readable_entries(std::string_view fatbin);

/// The fatbin that `bytes` start with. Throws ValueError.
std::string_view first_fatbin(std::string_view bytes);

}  // namespace cupola::compiler
