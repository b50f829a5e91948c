#include "api/nvvm.hpp"

#include "compiler/architecture.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/image/image.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/source/source_text.hpp"
#include "compiler/workers/pool.hpp"
#include "cupola/support/files.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {

namespace {

std::vector<ToolInput> modules_of(std::string_view source, const ProgramOptions& options) {
  std::vector<ToolInput> modules{{options.name.value(), std::string(source)}};
  for (const auto& [name, module] : options.extra_sources) modules.push_back({name, module});
  for (ToolInput& module : modules) {
    if (!is_bitcode(module.bytes)) module.bytes = clean_text(std::move(module.bytes), module.name);
  }
  return modules;
}

std::shared_ptr<_nvvmProgram> create(const std::vector<ToolInput>& inputs) {
  nvvmProgram program = nullptr;
  api::nvvmCreateProgram(&program);
  std::shared_ptr<_nvvmProgram> native(program, [](nvvmProgram done) { api::nvvmDestroyProgram.release(&done); });
  for (const auto& [name, bytes, is_library] : inputs) {
    if (!is_library) api::nvvmAddModuleToProgram(program, bytes.data(), bytes.size(), name.c_str());
  }
  return native;
}

/// LTO-IR is opaque, and without types a launch could not convert its arguments. So kernels are built as PTX too.
CodeInfo types_of_ltoir(Job job) {
  const auto may_have_kernel = [](std::string_view ir) {
    return is_bitcode(ir) || ir.find("kernel") != std::string::npos;
  };
  bool is_needed = may_have_kernel(job.source);
  for (const auto& [name, module] : job.options.extra_sources) is_needed = is_needed || may_have_kernel(module);
  if (!is_needed) return {};
  job.target = CodeType::ptx;
  job.options.use_libdevice = false;
  job.options.device_code_optimize = false;
  try {
    return merge_info({run_nvvm(job, nullptr).code});
  } catch (const CompileError&) {
    return {};  // Some code compiles only once it is linked.
  }
}

}  // namespace

std::shared_ptr<void> create_nvvm_program(std::string_view source, const ProgramOptions& options) {
  return create(modules_of(source, options));
}

ToolResult perform_nvvm(const ToolCall& call) {
  const auto owner = create(call.inputs);
  nvvmProgram program = owner.get();
  const auto step = [&](const auto& function) {
    return function.unchecked(program, static_cast<int>(call.flags.size()), c_strings(call.flags).data());
  };
  ToolResult result{step(api::nvvmVerifyProgram), ToolResult::Step::verify};
  if (result.status == NVVM_SUCCESS) {
    for (const auto& [name, bytes, is_library] : call.inputs) {
      if (is_library) api::nvvmLazyAddModuleToProgram(program, bytes.data(), bytes.size(), name.c_str());
    }
    result = {step(api::nvvmCompileProgram), ToolResult::Step::compile};
  }
  result.log = fetch_text(api::nvvmGetProgramLogSize, api::nvvmGetProgramLog, program);
  if (result.status == NVVM_SUCCESS) {
    result.image = fetch(api::nvvmGetCompiledResultSize, api::nvvmGetCompiledResult, program);
  }
  return result;
}

Outcome run_nvvm(const Job& job, Dependencies* dependencies) {
  ToolCall call{Backend::nvvm, option_flags(job.options, Backend::nvvm), modules_of(job.source, job.options),
                job.target};
  if (job.target == CodeType::ltoir) call.flags.emplace_back("-gen-lto");
  if (job.options.use_libdevice == true) {
    const std::filesystem::path path = find_libdevice();
    if (dependencies) dependencies->watch_tool(path);
    call.inputs.push_back({"libdevice", read_file(path), 1});
  }
  ToolResult result = call_tool(call);
  const std::string& name = job.options.name.value();
  if (const auto status = static_cast<nvvmResult>(result.status); status != NVVM_SUCCESS) {
    const auto unknown =
        status == NVVM_ERROR_INVALID_OPTION ? unknown_architecture(job.options.arch.value()) : std::nullopt;
    throw_compile_error(status, result.step == ToolResult::Step::verify ? "nvvmVerifyProgram" : "nvvmCompileProgram",
                        unknown.value_or(name + " does not compile"), std::move(result.log));
  }
  CodeInfo info = job.target == CodeType::ltoir ? types_of_ltoir(job) : CodeInfo();
  info.name = name;
  info.log = std::move(result.log);
  return {ObjectCode(job.target, std::move(result.image), std::move(info))};
}

}  // namespace cupola::compiler
