#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cupola/pathfinder/errors.hpp"
#include "cupola/support/version.hpp"

namespace cupola::pathfinder {

/// The installation of CUDA that this process compiles with.
struct Toolkit {
  std::filesystem::path root;
  /// The file that `load_library("nvrtc")` loads.
  std::filesystem::path nvrtc;
  /// NVRTC's version.
  Version version;
  /// CUDA's headers, then CCCL's, then the compiler's own (crt/). A set that is installed nowhere is left out.
  std::vector<std::filesystem::path> include_dirs;
  /// The kind of place that held NVRTC, such as "site-packages".
  std::string found_via;
};

/// Chooses the toolkit, once for the process. It neither loads NVRTC nor starts the driver. Warns if the headers must
/// come from another installation. Throws LibraryNotFound where there is no NVRTC.
const Toolkit& toolkit();

}  // namespace cupola::pathfinder
