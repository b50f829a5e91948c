#pragma once

#include <sys/types.h>

#include "cupola/support/files.hpp"
#include "support/paths.hpp"

namespace cupola {

/// A new file beside its target, which it replaces in one step. Unless it has, it is removed.
class Replacement {
 public:
  /// Throws ValueError if the target is there and is not a regular file.
  explicit Replacement(const Path& target);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const Path& path() const noexcept { return path_; }
  int descriptor() const noexcept { return file_.get(); }
  void commit();

 private:
  Path target_;
  Path path_;
  FileDescriptor file_;
  /// The target's, if it exists.
  std::optional<mode_t> mode_;
};

}  // namespace cupola
