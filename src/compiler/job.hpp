#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/cache/dependencies.hpp"
#include "compiler/cache/record.hpp"
#include "cupola/compiler/program.hpp"

namespace cupola::compiler {

/// Where a program's relative paths start. It is settled when the program is made, so a later chdir changes nothing.
struct Origin {
  /// For `include_path` and `pre_include`.
  std::filesystem::path working_folder;
  /// For the source's quoted includes.
  std::filesystem::path folder;
  bool is_file = false;

  /// For a source that is, or is named as, the file at `path`.
  static Origin of(const std::filesystem::path& path, bool is_file = false);
};

/// One compile.
struct Job {
  std::string_view source;
  SourceType type;
  /// These have been through `with_defaults`.
  ProgramOptions options;
  CodeType target;
  std::vector<std::string> name_expressions;
  Origin origin{};
};

/// What a compile gave.
struct Outcome {
  ObjectCode code;
  std::optional<PchStatus> pch_status;
  /// Whether a worker had the toolkit's headers precompiled.
  bool was_precompiled = false;
};

constexpr const char* kDefaultName = "default_program";

/// By the file's suffix.
SourceType source_type_of(const std::filesystem::path& path);
Backend backend_of(SourceType type);
/// Throw ValueError for what makes no sense with this type of source.
void check_options(SourceType type, const ProgramOptions& options);
void check_target(SourceType type, CodeType target);
/// Fills in the name and the architecture.
ProgramOptions with_defaults(ProgramOptions options);
/// All of a job that can change its result, other than files and the tool.
RecordWriter identity_of(const Job& job);
/// Call it before the program is shared.
void set_origin(const Program& program, Origin origin);
/// What `program_cache_key` gives.
std::string explicit_key_of(const Job& job, const std::optional<std::string>& extra_digest = {});

/// Asks for line information for the emulated GPU's reports, and for CCCL's assertions too under `cupola debug`.
void add_debugging_options(Job& job);

/// Does the job, or finds it done in the automatic cache.
Outcome run(Job job, bool use_cache = true);

/// The compilers. Given `dependencies`, they note there each file that they could read.
Outcome run_nvrtc(Job job, Dependencies* dependencies);
Outcome run_nvvm(const Job& job, Dependencies* dependencies);

/// The compilers' own objects, not yet compiled.
std::shared_ptr<void> create_nvrtc_program(const std::string& source, const std::string& name);
std::shared_ptr<void> create_nvvm_program(std::string_view source, const ProgramOptions& options);

/// One fatbin of `images`, each of which is for the architecture at the same place in `architectures`.
ObjectCode bundle(const std::vector<ObjectCode>& images, const std::vector<std::string>& architectures);

}  // namespace cupola::compiler
