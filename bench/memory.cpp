// The C and C++ loops of memory.py. The C ones call the driver's own functions through plain pointers.

#include "api/driver.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/memory/buffer.hpp"

#define DRIVER(name, version) reinterpret_cast<PFN_##name##_v##version>(cupola::api::driver_symbol(#name, version))

extern "C" {

int allocate_in_c(CUstream stream, int count) {
  static const auto allocate = DRIVER(cuMemAllocFromPoolAsync, 11020);
  static const auto free = DRIVER(cuMemFreeAsync, 11020);
  CUmemoryPool pool = nullptr;
  int status = cupola::api::cuDeviceGetMemPool.unchecked(&pool, 0);
  for (CUdeviceptr pointer = 0; count-- > 0;) {
    status |= allocate(&pointer, 1024, pool, stream);
    status |= free(pointer, stream);
  }
  return status;
}

int allocate_in_cpp(CUstream handle, int count) {
  const auto stream = cupola::Stream::borrow(handle);
  while (count-- > 0) cupola::allocate(1024, stream);
  return 0;
}

/// With `fresh`, each record has an event of its own.
int record_in_c(CUstream stream, int count, int fresh) {
  static const auto create = DRIVER(cuEventCreate, 2000);
  static const auto record = DRIVER(cuEventRecord, 2000);
  static const auto destroy = DRIVER(cuEventDestroy, 4000);
  int status = 0;
  for (int i = 0; i < (fresh ? count : 1); ++i) {
    CUevent event = nullptr;
    status |= create(&event, CU_EVENT_DISABLE_TIMING);
    for (int j = 0; j < (fresh ? 1 : count); ++j) status |= record(event, stream);
    status |= destroy(event);
  }
  return status;
}

int device_in_c(CUstream /*unused*/, int count) {
  static const auto get = DRIVER(cuCtxGetDevice, 2000);
  int status = 0;
  for (CUdevice device = 0; count-- > 0;) status |= get(&device);
  return status;
}
}
