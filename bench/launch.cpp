// The C and C++ loops of launch.py.

#include "api/driver.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/cupola.hpp"

namespace {

struct Scene {
  cupola::Stream stream;
  cupola::Kernel kernel;
  cupola::Buffer a, b, c;
};

}  // namespace

extern "C" {

void* set_up(const char* source, CUstream handle) {
  const auto stream = cupola::Stream::borrow(handle);
  const auto buffer = [&] { return cupola::allocate(1024, stream); };
  return new Scene{stream, cupola::kernel(stream.device(), source, "add"), buffer(), buffer(), buffer()};
}

/// The floor: the driver's own function, called through a plain pointer with arguments that are ready.
int launch_in_c(const Scene* scene, int count, int waits) {
  const auto launch = reinterpret_cast<PFN_cuLaunchKernel_v4000>(cupola::api::driver_symbol("cuLaunchKernel", 4000));
  CUfunction function = nullptr;
  cupola::api::cuKernelGetFunction(&function, scene->kernel.handle());
  CUdeviceptr a = scene->a.handle(), b = scene->b.handle(), c = scene->c.handle();
  int n = 256;
  void* parameters[] = {&a, &b, &c, &n};
  CUstream stream = scene->stream.handle();
  int status = 0;
  for (int i = 0; i < count; ++i) {
    status |= launch(function, 1, 1, 1, 256, 1, 1, 0, stream, parameters, nullptr);
    if (waits) status |= cupola::api::cuStreamSynchronize.unchecked(stream);
  }
  return status;
}

void launch_in_cpp(const Scene* scene, int count) {
  for (int i = 0; i < count; ++i) {
    cupola::launch(scene->stream, {.grid = 1, .block = 256}, scene->kernel, scene->a, scene->b, scene->c, 256);
  }
}
}
