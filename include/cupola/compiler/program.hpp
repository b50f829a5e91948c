#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cupola/compiler/errors.hpp"
#include "cupola/compiler/object_code.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola {

class Device;
class ProgramCache;

/// The languages that a Program can be written in: CUDA C++, PTX, and NVVM IR as text or bitcode.
enum class SourceType { cuda, ptx, nvvm };

/// What became of a request to make a precompiled header.
enum class PchStatus { created, not_attempted, failed };

/// Source code with its options. Compiling needs no driver once `arch` is set, and goes through the automatic cache.
class Program : public Handle<Program, struct ProgramState> {
 public:
  static constexpr const char* kName = "Program";

  /// CUDA C++. Text may have a byte-order mark, which also admits UTF-16. Throws ValueError for an embedded NUL.
  explicit Program(std::string source, ProgramOptions options = {});
  /// Source in any of the languages.
  Program(std::string source, SourceType type, ProgramOptions options = {});
  /// Named after the file, whose folder is searched for includes. A .ptx, .ll or .bc file is not taken for C++.
  static Program from_file(const std::filesystem::path& path, ProgramOptions options = {});

  /// Compiles, for the current GPU unless `arch` is set. For a GPU newer than the compiler, a cubin becomes PTX.
  /// `name_expressions`, such as "saxpy<float>", are instantiated and then serve as names. Throws CompileError.
  ObjectCode compile(CodeType target = CodeType::cubin, const std::vector<std::string>& name_expressions = {}) const;
  /// Code that `device` can load: a cubin for it unless `arch` is set, or PTX if the GPU is newer than the compiler.
  ObjectCode compile_for(const Device& device, const std::vector<std::string>& name_expressions = {}) const;
  /// Compiles through `cache` in place of the automatic one. `program_cache_key` says which options it refuses.
  ObjectCode compile(CodeType target, ProgramCache& cache) const;
  /// One fatbin, with a cubin for each "sm_NN" and PTX for each "compute_NN". They are compiled in parallel.
  ObjectCode compile_fatbin(const std::vector<std::string>& architectures,
                            const std::vector<std::string>& name_expressions = {}) const;

  /// The language of its source.
  SourceType type() const noexcept { return type_; }
  /// The tool that compiles it.
  Backend backend() const;
  /// The source as the compiler gets it.
  const std::string& source() const;
  /// Those that it compiles with.
  const ProgramOptions& options() const;
  /// From the latest compile, if it was asked to make a precompiled header.
  std::optional<PchStatus> pch_status() const noexcept;
  /// The backend's own object, such as an nvrtcProgram, or null once closed. It stays the same from the first call on.
  void* handle() const;

 private:
  explicit Program(const std::shared_ptr<ProgramState>& state) noexcept;

  SourceType type_;
};

}  // namespace cupola
