#include "compiler/workers/tool_call.hpp"

#include "compiler/cache/digest.hpp"

namespace cupola::compiler {

std::string ToolCall::prefix_key() const {
  if (prefix.size == 0) return {};
  const ToolInput& source = inputs.front();
  RecordWriter key;
  key.texts(flags).text(source.name).text(std::string_view(source.bytes).substr(0, prefix.size)).text(prefix.digest);
  return sha256(key.bytes());
}

void write(RecordWriter& writer, const ToolCall& call) {
  writer.number(static_cast<int>(call.tool)).texts(call.flags).number(call.inputs.size());
  for (const ToolInput& input : call.inputs) writer.text(input.name).text(input.bytes).number(input.type);
  writer.number(call.target.has_value());
  if (call.target) writer.number(static_cast<int>(*call.target));
  writer.texts(call.name_expressions).number(call.prefix.size).text(call.prefix.digest);
}

ToolCall read_call(RecordReader& reader) {
  ToolCall call{static_cast<Backend>(reader.number()), reader.texts()};
  for (auto count = reader.number(); count > 0; --count) {
    call.inputs.push_back({reader.text(), reader.text(), static_cast<int>(reader.number())});
  }
  if (reader.number() != 0) call.target = static_cast<CodeType>(reader.number());
  call.name_expressions = reader.texts();
  call.prefix = {reader.number(), reader.text()};
  return call;
}

void write(RecordWriter& writer, const ToolResult& result) {
  writer.number(result.status).number(static_cast<int>(result.step)).number(result.inputs_taken);
  writer.text(result.log).text(result.info_log).text(result.image).text(result.ptx).texts(result.lowered_names);
  writer.number(result.used_precompiled_header).number(result.pch_status.has_value());
  if (result.pch_status) writer.number(*result.pch_status);
}

ToolResult read_result(RecordReader& reader) {
  ToolResult result{.status = static_cast<int>(reader.number()),
                    .step = static_cast<ToolResult::Step>(reader.number()),
                    .inputs_taken = reader.number(),
                    .log = reader.text(),
                    .info_log = reader.text(),
                    .image = reader.text(),
                    .ptx = reader.text(),
                    .lowered_names = reader.texts(),
                    .used_precompiled_header = reader.number() != 0};
  if (reader.number() != 0) result.pch_status = static_cast<int>(reader.number());
  return result;
}

ToolResult perform(const ToolCall& call) {
  if (call.tool == Backend::nvrtc) return perform_nvrtc(call);
  return call.tool == Backend::nvvm ? perform_nvvm(call) : perform_nvjitlink(call);
}

}  // namespace cupola::compiler
