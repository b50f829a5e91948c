#pragma once

#include <string>
#include <string_view>

#include "api/function.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {

/// A log cut down for a message: names demangled, long lines shortened around their caret, no warnings, and at most
/// about 6 KiB.
std::string summarize_log(std::string_view log);

/// `log` without the diagnostics that mention `word`.
std::string without_diagnostics(std::string_view log, std::string_view word);

/// Throws the CompileError for a tool's status: its name, then `what`, then the summary of the log.
template <class Status>
[[noreturn]] void throw_compile_error(Status status, const char* call, std::string_view what, std::string log) {
  try {
    const std::string summary = summarize_log(log);
    api::throw_status(status, call, concat(what, summary.empty() ? "" : ":\n", summary));
  } catch (const CudaError& error) {
    throw CompileError(error.what(), std::move(log), error.library(), error.code(), call);
  }
}

/// The output that a pair of C functions give as a size and then as bytes.
template <class GetSize, class Get, class Native>
std::string fetch(const GetSize& get_size, const Get& get, Native native) {
  std::size_t size = 0;
  get_size(native, &size);
  std::string bytes(size, '\0');
  if (size) get(native, bytes.data());
  return bytes;
}

/// A log without its NULs. The assembler leaves one after a warning, where it would cut a message off.
inline std::string without_nuls(std::string log) {
  std::erase(log, '\0');
  return log;
}

/// As `fetch`, for a log.
template <class GetSize, class Get, class Native>
std::string fetch_text(const GetSize& get_size, const Get& get, Native native) {
  return without_nuls(fetch(get_size, get, native));
}

}  // namespace cupola::compiler
