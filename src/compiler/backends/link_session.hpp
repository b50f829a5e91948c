#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cupola/compiler/object_code.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola::compiler {

/// One use of nvJitLink or of the driver's linker. Failures throw CompileError.
class LinkSession {
 public:
  virtual ~LinkSession() = default;

  /// The code must outlive the session.
  virtual void add(const ObjectCode& code) = 0;
  /// The image. It can be called once.
  virtual std::string complete() = 0;
  virtual std::string error_log() const = 0;
  virtual std::string info_log() const = 0;
  virtual void* handle() const = 0;
  /// Whether only another thread may go on with it. Any thread may destroy it.
  virtual bool belongs_to_another_thread() const { return false; }
};

/// `options` has a name and an architecture.
std::unique_ptr<LinkSession> start_nvjitlink(const LinkerOptions& options, std::vector<std::string> more_flags = {});
std::unique_ptr<LinkSession> start_driver_link(const LinkerOptions& options);

/// Keeps the PTX of what nvJitLink has made of `inputs`, for the emulated GPU.
void keep_linked_ptx(const ObjectCode& cubin, const std::vector<ObjectCode>& inputs, const LinkerOptions& options);

/// Whether a short-lived thread may link these. One that fails can leave nvJitLink usable by that thread alone.
bool nvjitlink_may_change_thread(const std::vector<ObjectCode>& inputs);

/// Throws ValueError for options that the driver's linker lacks, and warns of those that it would ignore.
void check_driver_options(LinkerOptions options);

/// The name that a linker's messages give an input.
inline std::string input_name(const ObjectCode& code) {
  if (const auto& path = code.path(); path && code.name().empty()) return *path;
  return code.name().empty() ? to_string(code.type()) : code.name();
}

}  // namespace cupola::compiler
