#include "api/nvvm.hpp"

#include "compiler/architecture.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/image/image.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/support/files.hpp"

namespace cupola::compiler {

std::shared_ptr<void> create_nvvm_program(std::string_view source, const ProgramOptions& options) {
  nvvmProgram program = nullptr;
  api::nvvmCreateProgram(&program);
  std::shared_ptr<void> native(program, [](nvvmProgram done) { api::nvvmDestroyProgram.release(&done); });
  const auto add = [&](const std::string& name, std::string module) {
    if (!is_bitcode(module)) module = clean_text(std::move(module), name);
    api::nvvmAddModuleToProgram(program, module.data(), module.size(), name.c_str());
  };
  add(options.name.value(), std::string(source));
  for (const auto& [name, module] : options.extra_sources) add(name, module);
  return native;
}

namespace {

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

Outcome run_nvvm(const Job& job, Dependencies* dependencies) {
  std::vector<std::string> flags = option_flags(job.options, Backend::nvvm);
  if (job.target == CodeType::ltoir) flags.emplace_back("-gen-lto");
  const std::shared_ptr<void> native = create_nvvm_program(job.source, job.options);
  auto* const program = static_cast<nvvmProgram>(native.get());
  const std::string& name = job.options.name.value();

  const auto log = [&] { return fetch_text(api::nvvmGetProgramLogSize, api::nvvmGetProgramLog, program); };
  const auto step = [&](const auto& function) {
    const nvvmResult status = function.unchecked(program, static_cast<int>(flags.size()), c_strings(flags).data());
    if (status == NVVM_SUCCESS) return;
    const auto unknown =
        status == NVVM_ERROR_INVALID_OPTION ? unknown_architecture(job.options.arch.value()) : std::nullopt;
    throw_compile_error(status, function.name(), unknown.value_or(name + " does not compile"), log());
  };
  step(api::nvvmVerifyProgram);
  if (job.options.use_libdevice == true) {
    const std::filesystem::path path = find_libdevice();
    if (dependencies) dependencies->watch_tool(path);
    const std::string bitcode = read_file(path);
    api::nvvmLazyAddModuleToProgram(program, bitcode.data(), bitcode.size(), "libdevice");
  }
  step(api::nvvmCompileProgram);
  std::string bytes = fetch(api::nvvmGetCompiledResultSize, api::nvvmGetCompiledResult, program);
  CodeInfo info = job.target == CodeType::ltoir ? types_of_ltoir(job) : CodeInfo();
  info.name = name;
  info.log = log();
  return {ObjectCode(job.target, std::move(bytes), std::move(info)), native};
}

}  // namespace cupola::compiler
