#pragma once

// NVRTC misreads a file with a byte-order mark or CR line ends, and takes headers from memory only by their exact
// spelling, ahead of every file. So Cupola finds and reads the user's headers itself, by nvcc's rules. It hands each to
// NVRTC under its full path, and rewrites each include to name that path. The toolkit's headers stay on disk.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "compiler/cache/dependencies.hpp"
#include "compiler/job.hpp"
#include "compiler/source/declarations.hpp"
#include "compiler/source/standard_headers.hpp"
#include "compiler/workers/tool_call.hpp"

namespace cupola::compiler {

struct Fixups;

/// A source with its headers, as NVRTC is to get them.
struct TranslationUnit {
  std::string name;
  std::string source;
  HeaderTexts headers;
  /// The job's, with the search path, the pre-includes and the macros that the texts need.
  ProgramOptions options;
  /// What a worker may precompile. It is found only along with the dependencies.
  HeaderPrefix prefix;

  /// Those in the source and the user's headers.
  Declarations declarations;
  bool uses_namespace_std = false;
  /// A digest of the text of each of the user's headers, in the order in which they were found.
  std::vector<std::string> header_digests;
};

/// Reads every header that the compile could see, on each side of each #if, and notes it in `dependencies` if given.
TranslationUnit read_translation_unit(const Job& job, const Fixups& fixups, Dependencies* dependencies);

/// Whether what `job` includes can depend on its folders.
bool depends_on_folders(const Job& job);

}  // namespace cupola::compiler
