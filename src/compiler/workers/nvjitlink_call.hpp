#pragma once

#include <deque>
#include <thread>

#include "api/nvjitlink.hpp"
#include "compiler/workers/tool_call.hpp"

namespace cupola::compiler {

/// A link by nvJitLink in this process, on one thread. Any thread may destroy it. After a failure, steps do nothing.
class NativeLink {
 public:
  explicit NativeLink(std::vector<std::string> flags);
  NativeLink(const NativeLink&) = delete;
  NativeLink& operator=(const NativeLink&) = delete;
  ~NativeLink();

  void add(ToolInput input);
  void complete(CodeType target);

  const ToolResult& result() const { return result_; }
  nvJitLinkHandle handle() const { return handle_; }

 private:
  void note(ToolResult::Step step, nvJitLinkResult status);

  /// nvJitLink keeps pointers to the inputs' names, and prints them when the link fails.
  std::deque<ToolInput> inputs_;
  nvJitLinkHandle handle_ = nullptr;
  std::thread::id thread_ = std::this_thread::get_id();
  ToolResult result_;
};

}  // namespace cupola::compiler
