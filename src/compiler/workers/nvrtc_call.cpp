#include <algorithm>

#include <span>
#include "api/nvrtc.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/workers/tool_call.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

std::shared_ptr<_nvrtcProgram> create(std::span<const ToolInput> inputs) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const ToolInput& header : inputs.subspan(1)) {
    names.push_back(header.name.c_str());
    texts.push_back(header.bytes.c_str());
  }
  nvrtcProgram program = nullptr;
  api::nvrtcCreateProgram(&program, inputs[0].bytes.c_str(), inputs[0].name.c_str(), static_cast<int>(names.size()),
                          texts.data(), names.data());
  return {program, [](nvrtcProgram done) { api::nvrtcDestroyProgram.release(&done); }};
}

bool asks_for_pch(const std::string& flag) { return flag == "--pch" || flag.starts_with("--create-pch="); }

ToolResult compile(const ToolCall& call, bool may_grow_heap) {
  const auto owner = create(call.inputs);
  nvrtcProgram program = owner.get();
  for (const std::string& name : call.name_expressions) api::nvrtcAddNameExpression(program, name.c_str());
  ToolResult result{
      api::nvrtcCompileProgram.unchecked(program, static_cast<int>(call.flags.size()), c_strings(call.flags).data()),
      ToolResult::Step::compile};
  if (std::ranges::any_of(call.flags, asks_for_pch) && api::nvrtcGetPCHCreateStatus.available()) {
    result.pch_status = api::nvrtcGetPCHCreateStatus.unchecked(program);
  }
  if (result.pch_status == NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED && may_grow_heap) {
    std::size_t size = 0;
    api::nvrtcGetPCHHeapSizeRequired(program, &size);
    api::nvrtcSetPCHHeapSize(size);
    return compile(call, false);
  }
  result.log = fetch_text(api::nvrtcGetProgramLogSize, api::nvrtcGetProgramLog, program);
  if (result.status != NVRTC_SUCCESS) return result;
  for (const std::string& expression : call.name_expressions) {
    const char* name = nullptr;
    api::nvrtcGetLoweredName(program, expression.c_str(), &name);
    result.lowered_names.emplace_back(name);
  }
  result.ptx = fetch(api::nvrtcGetPTXSize, api::nvrtcGetPTX, program);
  if (call.target == CodeType::cubin) result.image = fetch(api::nvrtcGetCUBINSize, api::nvrtcGetCUBIN, program);
  if (call.target == CodeType::ltoir) result.image = fetch(api::nvrtcGetLTOIRSize, api::nvrtcGetLTOIR, program);
  if (call.target == CodeType::tileir) result.image = fetch(api::nvrtcGetTileIRSize, api::nvrtcGetTileIR, program);
  if (call.target == CodeType::optixir) result.image = fetch(api::nvrtcGetOptiXIRSize, api::nvrtcGetOptiXIR, program);
  return result;
}

}  // namespace

std::shared_ptr<void> create_nvrtc_program(const std::string& source, const std::string& name) {
  return create(std::vector<ToolInput>{{name, source}});
}

// Growing the heap spoils the headers that were precompiled before, which a worker would go on to use.
ToolResult perform_nvrtc(const ToolCall& call) { return compile(call, call.prefix.size == 0); }

}  // namespace cupola::compiler
