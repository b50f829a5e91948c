#pragma once

#include <exception>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cupola/compiler/object_code.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola::compiler {

/// One use of nvJitLink or of the driver's linker, in this process. Failures throw CompileError.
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
};

/// `options` has a name and an architecture.
std::unique_ptr<LinkSession> start_nvjitlink(const LinkerOptions& options);
std::unique_ptr<LinkSession> start_driver_link(const LinkerOptions& options);

/// Keeps the PTX of what nvJitLink has made of `inputs`, for the emulated GPU.
void keep_linked_ptx(const ObjectCode& cubin, const std::vector<ObjectCode>& inputs, const LinkerOptions& options);

/// What a link gave.
struct LinkOutput {
  std::string image;
  std::string error_log;
  std::string info_log;
  /// Why it could not be completed.
  std::exception_ptr failure;
};

/// Links in a worker, as `call_tool` does. Throws for an option or an input that is refused. With no
/// `target` it only takes the inputs.
LinkOutput run_nvjitlink(const LinkerOptions& options, std::span<const ObjectCode> inputs,
                         std::optional<CodeType> target, const std::vector<std::string>& more_flags = {});

/// Throws ValueError for options that the driver's linker lacks, and warns of those that it would ignore.
void check_driver_options(LinkerOptions options);

/// The name that a linker's messages give an input.
inline std::string input_name(const ObjectCode& code) {
  if (const auto& path = code.path(); path && code.name().empty()) return *path;
  return code.name().empty() ? to_string(code.type()) : code.name();
}

}  // namespace cupola::compiler
