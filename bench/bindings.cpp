// The C loops of bindings.py: the driver's own functions, called through plain pointers.

#include <cudaTypedefs.h>

#include "cupola/api/symbols.hpp"

using cupola::api::driver_symbol;

extern "C" {

void get_context(int count) {
  const auto get = reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(driver_symbol("cuCtxGetCurrent", 4000));
  CUcontext context = nullptr;
  for (int i = 0; i < count; ++i) get(&context);
}

void get_attribute(int count) {
  const auto get = reinterpret_cast<PFN_cuDeviceGetAttribute_v2000>(driver_symbol("cuDeviceGetAttribute", 2000));
  int value = 0;
  for (int i = 0; i < count; ++i) get(&value, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
}

void launch_kernel(CUfunction function, CUstream stream, void** parameters, int count) {
  const auto launch = reinterpret_cast<PFN_cuLaunchKernel_v4000>(driver_symbol("cuLaunchKernel", 4000));
  for (int i = 0; i < count; ++i) launch(function, 1, 1, 1, 256, 1, 1, 0, stream, parameters, nullptr);
}
}
