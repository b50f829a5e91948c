#pragma once

#include <stdexcept>
#include <string>

namespace cupola {

/// Who reported an error.
enum class Library { cupola, driver, runtime, nvrtc, nvjitlink, nvvm, nvfatbin, cufile, nvml, cudla };

/// The base of everything that Cupola throws.
class Error : public std::runtime_error {
 public:
  /// `call` must outlive the error: pass a literal.
  explicit Error(const std::string& message, Library library = Library::cupola, int code = 0, const char* call = "")
      : std::runtime_error(message), library_(library), code_(code), call_(call) {}

  /// Whose code `code()` is.
  Library library() const noexcept { return library_; }
  /// The library's status code, or 0 where Cupola itself refused.
  int code() const noexcept { return code_; }
  /// The library function that failed, or "".
  const char* call() const noexcept { return call_; }

 private:
  Library library_;
  int code_;
  const char* call_;
};

/// One of NVIDIA's libraries failed, or would have. The text starts with the name of the code.
class CudaError : public Error {
 public:
  using Error::Error;
};

/// An argument has a value that cannot be used.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An argument is of the wrong kind, or there are too few or too many.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// A number does not fit the type that must hold it.
class OverflowError : public Error {
 public:
  using Error::Error;
};

/// An object cannot do this in its present state: it is closed, say.
class StateError : public Error {
 public:
  using Error::Error;
};

/// The operating system refused. `code()` is the errno.
class FileError : public Error {
 public:
  /// Reads as "<action> <path>: <the errno in words>".
  FileError(const std::string& action, std::string path, int error_number);

  /// The file or folder at fault.
  const std::string& path() const noexcept { return path_; }

 private:
  std::string path_;
};

}  // namespace cupola
