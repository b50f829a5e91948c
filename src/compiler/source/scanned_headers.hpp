#pragma once

// What this process has learnt of the toolkit's headers. Reading them again would add a tenth to a short compile.

#include <memory>
#include <string>

#include "compiler/source/include_scanner.hpp"

namespace cupola::compiler {

struct ScannedHeader {
  /// The file's, as Dependencies has it.
  std::string state;
  Includes includes;
};

/// Null where the file is not known.
std::shared_ptr<const ScannedHeader> recall_header(const std::string& path);
void remember_header(const std::string& path, std::shared_ptr<const ScannedHeader> header);

}  // namespace cupola::compiler
