#pragma once

// The files of a module, and how they become one image. None of it needs a GPU.

#include <map>
#include <mutex>

#include "compiler/image/image.hpp"
#include "compiler/job.hpp"
#include "compiler/source/declarations.hpp"

namespace cupola::compiler {

struct ModuleFile {
  static ModuleFile of_source(std::string text, const ProgramOptions& options);
  static ModuleFile of_path(const std::filesystem::path& path);
  static ModuleFile of_code(const ObjectCode& code);

  std::string name;
  std::string bytes;
  /// Nothing for a binary image.
  std::optional<SourceType> type;
  Origin origin;
};

/// What to compile for.
struct BuildTarget {
  std::string arch;
  /// It only stands for a GPU at hand, so a compiler that is too old for it may give PTX.
  bool is_default = false;
};

/// One image of a module: all its plain kernels, and the instances of templates that were asked for.
struct Build {
  ObjectCode code;
  /// The variables that lie in it, by their keys.
  std::map<std::string, ImageVariable> variables;
  /// The symbols of the pointers that must be set, each with the key of a variable in an earlier image.
  std::map<std::string, std::string> pointers;
  /// What was linked into `code`, or else that itself.
  std::vector<ObjectCode> parts;
};

class ModuleSource {
 public:
  ModuleSource(std::vector<ModuleFile> files, ProgramOptions options, std::vector<std::string> instances);
  ModuleSource(const ModuleSource& other, const std::vector<std::string>& more_macros);
  explicit ModuleSource(RecordReader& reader);
  void write(RecordWriter& writer) const;

  /// What errors call it.
  std::string name() const;
  /// Equal for modules that would compile to the same.
  std::string digest() const;
  /// The name expressions that every first image has.
  std::vector<std::string> instances() const;
  /// The name of an instance with its namespaces, where it lacks those and only one template can be meant.
  std::string qualified(const std::string& name) const;
  /// Whether any file is CUDA C++, so that templates can be instantiated.
  bool has_cuda() const;
  bool mentions(std::string_view text) const;
  /// Those of the sources and of the user's headers.
  const Declarations& declarations() const;

  /// Whether every compile asks for the types of this kernel. It does not for one that a macro declares.
  bool is_probed(std::string_view name) const;

  /// The files that are compiled already.
  std::vector<ObjectCode> images() const;

  /// The `arch` option, or else the GPU's own.
  BuildTarget target_for(const Device& device) const;
  /// An image with the instances `names`. It uses the variables of `earlier`, and has none of its own with those keys.
  Build build(const BuildTarget& target, const std::vector<std::string>& names,
              const std::map<std::string, ImageVariable>& earlier = {}) const;
  /// Each file as PTX, or as the binary image that it is.
  std::vector<ObjectCode> parts(const BuildTarget& target, const std::vector<std::string>& names) const;

 private:
  const std::vector<Declarations>& scanned() const;
  ProgramOptions options_for(const ModuleFile& file, const BuildTarget& target) const;
  ObjectCode compile(std::size_t index, const BuildTarget& target, const std::vector<std::string>& names,
                     bool as_ptx) const;
  std::size_t home_of(const std::string& name) const;

  std::vector<ModuleFile> files_;
  ProgramOptions options_;
  std::vector<std::string> instances_;
  mutable std::once_flag scan_;
  /// One for each file, and then one for all.
  mutable std::vector<Declarations> scanned_;
  mutable std::vector<std::string> probed_;
};

}  // namespace cupola::compiler
