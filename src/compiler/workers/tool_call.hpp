#pragma once

// One whole run of NVRTC, NVVM or nvJitLink as plain data, so that it can happen in another process.

#include <optional>
#include <string>
#include <vector>

#include "compiler/cache/record.hpp"
#include "cupola/compiler/object_code.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola::compiler {

struct ToolInput {
  std::string name;
  std::string bytes;
  /// For nvJitLink, an nvJitLinkInputType. For NVVM, 1 for a library, of which only what is used is taken.
  int type = 0;
};

/// The start of a source, where that includes only the toolkit's headers.
struct HeaderPrefix {
  std::size_t size = 0;
  /// A digest of all that those lines can read.
  std::string digest;
};

struct ToolCall {
  Backend tool;
  std::vector<std::string> flags;
  /// For NVRTC, the source and then its headers.
  std::vector<ToolInput> inputs;
  /// With none, a link stops once it has taken its inputs.
  std::optional<CodeType> target;
  std::vector<std::string> name_expressions;
  HeaderPrefix prefix;

  /// Equal for calls that can share a precompiled header, and empty if this one can have none.
  std::string prefix_key() const;
};

struct ToolResult {
  enum class Step : std::uint8_t { create, add, verify, compile };

  /// The tool's own code, which is 0 for success, and the last step that was tried.
  int status = 0;
  Step step = Step::create;
  /// How many inputs a link took.
  std::size_t inputs_taken = 0;
  std::string log;
  std::string info_log;
  std::string image;
  /// NVRTC's PTX on the way to a cubin.
  std::string ptx;
  /// One for each name expression.
  std::vector<std::string> lowered_names;
  /// NVRTC's code for how making a precompiled header went, where that was asked for.
  std::optional<int> pch_status;
  bool used_precompiled_header = false;
};

void write(RecordWriter& writer, const ToolCall& call);
ToolCall read_call(RecordReader& reader);
void write(RecordWriter& writer, const ToolResult& result);
ToolResult read_result(RecordReader& reader);

/// Runs the tool in this process.
ToolResult perform(const ToolCall& call);
ToolResult perform_nvrtc(const ToolCall& call);
ToolResult perform_nvvm(const ToolCall& call);
ToolResult perform_nvjitlink(const ToolCall& call);

}  // namespace cupola::compiler
