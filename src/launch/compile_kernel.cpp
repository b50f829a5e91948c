#include "cupola/launch/compile_kernel.hpp"

#include <algorithm>

#include "api/driver.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/job.hpp"
#include "compiler/source/kernel_guesses.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/support/process.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_cache.hpp"

namespace cupola {
namespace {

constexpr std::size_t kNamesListed = 20;

/// Throws, listing the source's kernels, unless `name` is an instance of one of its templates. No image lists those.
void check_template(const CompileError& error, const ObjectCode& code, const Program& program, std::string_view name) {
  std::vector<std::string> names = compiler::guess_kernel_templates(program.source());
  const std::string_view stem = trim(name.substr(0, name.find('<')));
  if (std::ranges::count(names, stem) > 0) return;
  for (std::string& each : names) each += "<...>";
  for (const auto& kernel : code.kernels()) names.push_back(source_name(kernel));
  if (names.empty()) return;
  std::ranges::sort(names);
  throw CompileError(concat(trim(error.what()), "\nThe source has these kernels: ", join(names, ", ", kNamesListed)),
                     error.log(), error.library(), error.code(), error.call());
}

ObjectCode compile(const Device& device, const Program& program, const std::string& name) {
  try {
    return program.compile_for(device, {name});
  } catch (const CompileError& error) {
    // NVRTC blames this made-up file for a name that resolves to nothing.
    if (error.log().find("__nv_name_map") == std::string::npos) throw;
    // A template named without its arguments is in no list of kernels, and NVRTC's words say what is missing.
    if (error.log().find("instance of function template") != std::string::npos) throw;
    // The kernels that the source does have are the better answer.
    ObjectCode code = program.compile_for(device);
    if (name.find('<') == std::string::npos && !code.kernels().empty()) return code;
    check_template(error, code, program, name);
    throw;
  }
}

std::string digest_of(const Device& device, const Program& program) {
  ProgramOptions options = program.options();
  if (!options.arch || options.arch_is_default) options.arch = "sm_" + device.arch();
  const compiler::Job job{
      program.source(), program.type(), std::move(options), CodeType::cubin, {}, compiler::origin_of(program)};
  return compiler::sha256(compiler::identity_with_origin(job).bytes());
}

Kernel ready(const Device& device, const Program& program, const std::string& name) {
  // The parent's kernels are of no use here, and one of its threads may have held the cache's lock.
  if (process::forked()) api::throw_status(CUDA_ERROR_NOT_INITIALIZED, "cuInit");
  const std::string source = digest_of(device, program);
  if (std::optional<Kernel> known = kernel_cache::find(source, name)) return std::move(*known);
  const Context context = device.context();
  const ContextScope scope(context);
  return kernel_cache::add(source, name, compile(device, program, name), context.handle());
}

}  // namespace

Kernel kernel(const Device& device, std::string source, const std::string& name, ProgramOptions options) {
  return ready(device, Program(std::move(source), std::move(options)), name);
}

Kernel kernel_from_file(const Device& device, const std::filesystem::path& path, const std::string& name,
                        ProgramOptions options) {
  return ready(device, Program::from_file(path, std::move(options)), name);
}

void clear_loaded_kernels() {
  if (!process::forked()) kernel_cache::clear();
}

}  // namespace cupola
