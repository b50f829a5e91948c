#pragma once

// A worker's precompiled headers. NVRTC can use one only in the process that made it.

#include <list>

#include "compiler/workers/tool_call.hpp"
#include "cupola/support/files.hpp"

namespace cupola::compiler {

class PrecompiledHeaders {
 public:
  /// With an empty `folder` it makes none.
  explicit PrecompiledHeaders(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Making one costs half as much again as a compile, so a prefix is precompiled only when it comes a second time.
  ToolResult compile(ToolCall call);
  /// Whether it has seen headers that an edit is likely to bring again.
  bool is_warm() const { return !entries_.empty(); }

 private:
  struct Entry {
    std::string key;
    bool was_tried = false;
    /// The file has no name left, so it goes with the process.
    FileDescriptor file{-1};
    /// The headers' warnings.
    std::string log;
  };

  void make(Entry& entry, ToolCall call);

  std::filesystem::path folder_;
  /// The one that was used last comes first.
  std::list<Entry> entries_;
};

}  // namespace cupola::compiler
