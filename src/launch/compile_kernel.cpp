#include "cupola/launch/compile_kernel.hpp"

#include "cupola/compiler/errors.hpp"

namespace cupola {
namespace {

Kernel compile(const Device& device, const Program& program, const std::string& name) {
  const ContextScope scope(device.context());
  try {
    return {program.compile_for(device, {name}), name};
  } catch (const CompileError& error) {
    // NVRTC blames this made-up file for a name that resolves to nothing.
    if (error.log().find("__nv_name_map") == std::string::npos) throw;
    // A template named without its arguments is in no list of kernels, and NVRTC's words say what is missing.
    if (error.log().find("instance of function template") != std::string::npos) throw;
    // The kernels that the source does have are the better answer. With none, it is a template's arguments at fault.
    const ObjectCode code = program.compile_for(device);
    if (name.find('<') != std::string::npos || code.kernels().empty()) throw;
    return {code, name};
  }
}

Kernel ready(const Device& device, const Program& program, const std::string& name) {
  Kernel result = compile(device, program, name);
  // Read now, while the GPU is known. Later it could start a context on GPU 0 for nothing.
  result.signature(device.context().handle());
  return result;
}

}  // namespace

Kernel kernel(const Device& device, std::string source, const std::string& name, ProgramOptions options) {
  return ready(device, Program(std::move(source), std::move(options)), name);
}

Kernel kernel_from_file(const Device& device, const std::filesystem::path& path, const std::string& name,
                        ProgramOptions options) {
  return ready(device, Program::from_file(path, std::move(options)), name);
}

}  // namespace cupola
