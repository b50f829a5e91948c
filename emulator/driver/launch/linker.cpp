// The driver's linker. It checks that its inputs' PTX links, and packs that into an image.

#include "driver/launch/code.hpp"
#include "driver/launch/image.hpp"

namespace cupola::emulator::driver {
namespace {

struct Link : Object {
  explicit Link(const JitLogs& given) : logs(given) {}

  JitLogs logs;
  std::vector<PtxSource> sources;
  std::string image;
};

}  // namespace

DRIVER_FUNCTION(cuLinkCreate, 6050, unsigned count, CUjit_option* keys, void** values, CUlinkState* state) {
  current_context();
  require(state != nullptr);
  *state = add<CUlinkState>("link", std::make_shared<Link>(JitLogs(count, keys, values)));
}

DRIVER_FUNCTION(cuLinkAddData, 6050, CUlinkState state, CUjitInputType type, void* data, size_t size, const char* name,
                unsigned, CUjit_option*, void**) {
  current_context();
  require(size > 0);
  const auto link = share<Link>(state);
  link->logs.around([&] {
    if (type == CU_JIT_INPUT_NVVM) fail(CUDA_ERROR_NOT_SUPPORTED, "LTO-IR is not supported by the driver's linker");
    for (PtxSource& source : sources_of(data, name && *name ? name : "ptx", size)) {
      link->sources.push_back(std::move(source));
    }
  });
}

DRIVER_FUNCTION(cuLinkAddFile, 6050, CUlinkState state, CUjitInputType type, const char* path, unsigned count,
                CUjit_option* keys, void** values) {
  std::string bytes = read_file(path);
  cuLinkAddData_6050(state, type, bytes.data(), bytes.size(), path, count, keys, values);
}

DRIVER_FUNCTION(cuLinkComplete, 5050, CUlinkState state, void** image, size_t* size) {
  const int device = current_device();
  const auto link = share<Link>(state);
  link->logs.around([&] { Code::from(link->sources)->require_for(device); });
  link->image = linked_image(link->sources, architecture(device));
  link->logs.inform("linked");
  deref(image) = link->image.data();
  if (size) *size = link->image.size();
}

DRIVER_FUNCTION(cuLinkDestroy, 5050, CUlinkState state) { remove<Link>(state); }

}  // namespace cupola::emulator::driver
