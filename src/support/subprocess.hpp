#pragma once

// Running NVIDIA's command-line tools.

#include "support/paths.hpp"

namespace cupola {

/// A new private folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const Path& path() const noexcept { return path_; }
  /// Makes a file in it, and any folders on the way.
  void write(const Path& name, std::string_view bytes) const;

 private:
  Path path_;
};

struct ProcessResult {
  bool succeeded = false;
  /// Its standard output and error.
  std::string output;
};

/// Runs a program in `folder`, which also takes its temporary files. Ctrl-C kills it.
ProcessResult run_process(const std::vector<std::string>& command, const TemporaryFolder& folder);

}  // namespace cupola
