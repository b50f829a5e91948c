#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cupola/compiler/program.hpp"

namespace cupola::compiler {

/// One compile. The options have a name and an architecture.
struct Job {
  const std::string& source;
  ProgramOptions options;
  CodeType target;
  const std::vector<std::string>& name_expressions;
};

/// What a compiler gave.
struct Outcome {
  ObjectCode code;
  /// The tool's own program object.
  std::shared_ptr<void> native;
  std::optional<PchStatus> pch_status;
};

Outcome run_nvrtc(Job job);

}  // namespace cupola::compiler
