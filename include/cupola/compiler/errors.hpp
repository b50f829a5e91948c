#pragma once

#include <memory>
#include <string>

#include "cupola/support/error.hpp"

namespace cupola {

/// A compiler or linker refused the code or its options. The text holds the part of the log that matters.
class CompileError : public CudaError {
 public:
  /// `message` is what `what()` gives; `log` is kept whole beside it.
  CompileError(const std::string& message, std::string log, Library library, int code, const char* call)
      : CudaError(message, library, code, call), log_(std::make_shared<const std::string>(std::move(log))) {}

  /// The whole log, as the tool wrote it.
  const std::string& log() const noexcept { return *log_; }

 private:
  std::shared_ptr<const std::string> log_;
};

}  // namespace cupola
