#pragma once

#include <string>
#include <vector>

#include "cupola/compiler/errors.hpp"
#include "cupola/compiler/object_code.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola {

/// Links relocatable code of any format into one image, through the automatic cache. The result keeps the inputs'
/// name expressions and signatures. With nvJitLink it needs no driver once `arch` is set.
class Linker : public Handle<Linker, struct LinkerState> {
 public:
  static constexpr const char* kName = "Linker";

  /// nvJitLink where version 12.3 or later is installed, and otherwise the driver.
  static Backend default_backend();

  /// Throws CompileError for an input or option that cannot be used.
  explicit Linker(std::vector<ObjectCode> inputs, LinkerOptions options = {});

  /// A cubin or, from inputs that are all LTO-IR, PTX. Throws CompileError, for a kernel defined twice too.
  ObjectCode link(CodeType target = CodeType::cubin) const;

  /// What the tool has said of faults so far, or "". After a link has succeeded, both logs outlast `close()`.
  std::string error_log() const;
  /// Its other remarks, such as those that `verbose` asks for, or "".
  std::string info_log() const;
  /// The nvJitLinkHandle or CUlinkState, or null once closed.
  void* handle() const;

 private:
  explicit Linker(const std::shared_ptr<LinkerState>& state) noexcept;

  std::shared_ptr<struct LinkLogs> logs_;
};

}  // namespace cupola
