// libcufile finds the driver's functions with dlsym, and gives up if one is absent. These forward to the fake's own.
// cuda.h is left out, so that one signature serves all: none takes more than six arguments, or a floating-point one.

#include <cstdint>

extern "C" int cuGetProcAddress_v2(const char* name, void** address, int version, std::uint64_t flags, void* result);

namespace {

using Word = std::uintptr_t;
constexpr int kOldestDriver = 12040;
constexpr int kNotSupported = 801;

int forward(const char* name, Word a, Word b, Word c, Word d, Word e, Word f) {
  void* address = nullptr;
  cuGetProcAddress_v2(name, &address, kOldestDriver, 0, nullptr);
  return address ? reinterpret_cast<int (*)(Word, Word, Word, Word, Word, Word)>(address)(a, b, c, d, e, f)
                 : kNotSupported;
}

}  // namespace

#define EXPORT_AS(symbol, name) \
  extern "C" int symbol(Word a, Word b, Word c, Word d, Word e, Word f) { return forward(name, a, b, c, d, e, f); }
#define EXPORT(name) EXPORT_AS(name, #name)
#define EXPORT_V2(name) EXPORT_AS(name##_v2, #name)

EXPORT_V2(cuCtxCreate)
EXPORT_V2(cuCtxDestroy)
EXPORT(cuCtxEnablePeerAccess)
EXPORT(cuCtxGetCurrent)
EXPORT(cuCtxGetDevice)
EXPORT(cuCtxGetStreamPriorityRange)
EXPORT_V2(cuCtxPopCurrent)
EXPORT_V2(cuCtxPushCurrent)
EXPORT(cuCtxSetCurrent)
EXPORT(cuDeviceCanAccessPeer)
EXPORT(cuDeviceGet)
EXPORT(cuDeviceGetAttribute)
EXPORT(cuDeviceGetCount)
EXPORT(cuDeviceGetName)
EXPORT(cuDeviceGetPCIBusId)
EXPORT_V2(cuDeviceGetUuid)
EXPORT_V2(cuDevicePrimaryCtxRelease)
EXPORT(cuDevicePrimaryCtxRetain)
EXPORT(cuEventCreate)
EXPORT_V2(cuEventDestroy)
EXPORT(cuEventElapsedTime)
EXPORT(cuEventQuery)
EXPORT(cuEventRecord)
EXPORT(cuEventSynchronize)
EXPORT(cuGetErrorName)
EXPORT(cuIpcCloseMemHandle)
EXPORT(cuIpcGetEventHandle)
EXPORT(cuIpcGetMemHandle)
EXPORT(cuIpcOpenEventHandle)
EXPORT_V2(cuIpcOpenMemHandle)
EXPORT(cuLaunchHostFunc)
EXPORT_V2(cuMemAllocHost)
EXPORT(cuMemAllocManaged)
EXPORT_V2(cuMemAlloc)
EXPORT(cuMemFreeHost)
EXPORT_V2(cuMemFree)
EXPORT_V2(cuMemGetAddressRange)
EXPORT(cuMemGetHandleForAddressRange)
EXPORT(cuMemHostAlloc)
EXPORT_V2(cuMemHostGetDevicePointer)
EXPORT_V2(cuMemHostRegister)
EXPORT(cuMemHostUnregister)
EXPORT(cuMemcpy)
EXPORT(cuMemcpyAsync)
EXPORT_V2(cuMemcpyDtoHAsync)
EXPORT_V2(cuMemcpyDtoH)
EXPORT_V2(cuMemcpyHtoDAsync)
EXPORT_V2(cuMemcpyHtoD)
EXPORT(cuMemcpyPeer)
EXPORT(cuMemcpyPeerAsync)
EXPORT(cuMemsetD8Async)
EXPORT_V2(cuMemsetD8)
EXPORT(cuPointerGetAttribute)
EXPORT(cuPointerGetAttributes)
EXPORT(cuPointerSetAttribute)
EXPORT(cuStreamCreate)
EXPORT(cuStreamCreateWithPriority)
EXPORT_V2(cuStreamDestroy)
EXPORT(cuStreamSynchronize)
EXPORT(cuStreamWaitEvent)
EXPORT(cuStreamWaitValue32)
EXPORT_V2(cuStreamWaitValue32)
EXPORT(cuStreamWriteValue32)
EXPORT_V2(cuStreamWriteValue32)
