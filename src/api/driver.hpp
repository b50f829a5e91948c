#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include "api/function.hpp"

/// Declares `api::name`. The version picks both the pointer's type and the symbol that the driver is asked for, so the
/// two cannot disagree. Choose the newest signature that a 12.4 driver has.
#define CUPOLA_DRIVER_FUNCTION(name, version)                                             \
  [[gnu::visibility("hidden")]] inline constinit Function<PFN_##name##_v##version> name { \
    Library::driver, #name, version                                                       \
  }

namespace cupola::api {

template <>
[[noreturn]] void throw_status(CUresult status, const char* call, std::string_view detail);

/// Loads and starts the driver, once. The first use of any function below does so too.
void start_driver();

CUPOLA_DRIVER_FUNCTION(cuLogsDumpToMemory, 12090);

// Devices
CUPOLA_DRIVER_FUNCTION(cuDeviceGet, 2000);
CUPOLA_DRIVER_FUNCTION(cuDeviceGetCount, 2000);
CUPOLA_DRIVER_FUNCTION(cuDeviceGetName, 2000);
CUPOLA_DRIVER_FUNCTION(cuDeviceGetUuid, 11040);
CUPOLA_DRIVER_FUNCTION(cuDeviceGetAttribute, 2000);
CUPOLA_DRIVER_FUNCTION(cuDeviceGetPCIBusId, 4010);
CUPOLA_DRIVER_FUNCTION(cuDeviceTotalMem, 3020);
CUPOLA_DRIVER_FUNCTION(cuDeviceCanAccessPeer, 4000);
CUPOLA_DRIVER_FUNCTION(cuDevicePrimaryCtxRetain, 7000);
CUPOLA_DRIVER_FUNCTION(cuDevicePrimaryCtxGetState, 7000);

// Contexts
CUPOLA_DRIVER_FUNCTION(cuCtxGetCurrent, 4000);
CUPOLA_DRIVER_FUNCTION(cuCtxSetCurrent, 4000);
CUPOLA_DRIVER_FUNCTION(cuCtxGetLimit, 3010);
CUPOLA_DRIVER_FUNCTION(cuCtxSetLimit, 3010);
CUPOLA_DRIVER_FUNCTION(cuCtxResetPersistingL2Cache, 11000);
CUPOLA_DRIVER_FUNCTION(cuCtxPushCurrent, 4000);
CUPOLA_DRIVER_FUNCTION(cuCtxPopCurrent, 4000);
CUPOLA_DRIVER_FUNCTION(cuCtxGetDevice, 2000);
CUPOLA_DRIVER_FUNCTION(cuCtxGetId, 12000);
CUPOLA_DRIVER_FUNCTION(cuCtxSynchronize, 2000);
CUPOLA_DRIVER_FUNCTION(cuCtxGetStreamPriorityRange, 5050);

// Streams and events
CUPOLA_DRIVER_FUNCTION(cuStreamCreateWithPriority, 5050);
CUPOLA_DRIVER_FUNCTION(cuStreamDestroy, 4000);
CUPOLA_DRIVER_FUNCTION(cuStreamGetCtx, 9020);
CUPOLA_DRIVER_FUNCTION(cuStreamGetFlags, 5050);
CUPOLA_DRIVER_FUNCTION(cuStreamGetId, 12000);
CUPOLA_DRIVER_FUNCTION(cuStreamGetPriority, 5050);
CUPOLA_DRIVER_FUNCTION(cuStreamQuery, 2000);
CUPOLA_DRIVER_FUNCTION(cuStreamSynchronize, 2000);
CUPOLA_DRIVER_FUNCTION(cuStreamWaitEvent, 3020);
CUPOLA_DRIVER_FUNCTION(cuStreamWaitValue32, 11070);
CUPOLA_DRIVER_FUNCTION(cuStreamWriteValue32, 11070);
CUPOLA_DRIVER_FUNCTION(cuStreamIsCapturing, 10000);
CUPOLA_DRIVER_FUNCTION(cuThreadExchangeStreamCaptureMode, 10010);
CUPOLA_DRIVER_FUNCTION(cuEventCreate, 2000);
CUPOLA_DRIVER_FUNCTION(cuEventDestroy, 4000);
CUPOLA_DRIVER_FUNCTION(cuEventRecord, 2000);
CUPOLA_DRIVER_FUNCTION(cuEventQuery, 2000);
CUPOLA_DRIVER_FUNCTION(cuEventSynchronize, 2000);
CUPOLA_DRIVER_FUNCTION(cuEventElapsedTime, 2000);
CUPOLA_DRIVER_FUNCTION(cuIpcGetEventHandle, 4010);
CUPOLA_DRIVER_FUNCTION(cuIpcOpenEventHandle, 4010);
CUPOLA_DRIVER_FUNCTION(cuLaunchHostFunc, 10000);

// Memory
CUPOLA_DRIVER_FUNCTION(cuMemGetInfo, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemAlloc, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemFree, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemAllocHost, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemHostAlloc, 2020);
CUPOLA_DRIVER_FUNCTION(cuMemFreeHost, 2000);
CUPOLA_DRIVER_FUNCTION(cuMemAllocManaged, 6000);
CUPOLA_DRIVER_FUNCTION(cuMemAllocAsync, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemAllocFromPoolAsync, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemFreeAsync, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemcpyAsync, 4000);
CUPOLA_DRIVER_FUNCTION(cuMemcpy2DAsync, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemcpyPeerAsync, 4000);
CUPOLA_DRIVER_FUNCTION(cuMemcpy3DPeerAsync, 4000);
CUPOLA_DRIVER_FUNCTION(cuMemcpyBatchAsync, 13000);
CUPOLA_DRIVER_FUNCTION(cuMemcpyWithAttributesAsync, 13020);
CUPOLA_DRIVER_FUNCTION(cuMemsetD8Async, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemsetD16Async, 3020);
CUPOLA_DRIVER_FUNCTION(cuMemsetD32Async, 3020);
CUPOLA_DRIVER_FUNCTION(cuPointerGetAttribute, 4000);
CUPOLA_DRIVER_FUNCTION(cuPointerGetAttributes, 7000);
CUPOLA_DRIVER_FUNCTION(cuMemAdvise, 12020);
CUPOLA_DRIVER_FUNCTION(cuMemPrefetchAsync, 12020);
CUPOLA_DRIVER_FUNCTION(cuMemPrefetchBatchAsync, 13000);
CUPOLA_DRIVER_FUNCTION(cuMemDiscardBatchAsync, 13000);
CUPOLA_DRIVER_FUNCTION(cuMemDiscardAndPrefetchBatchAsync, 13000);
CUPOLA_DRIVER_FUNCTION(cuMemRangeGetAttribute, 8000);

// Memory pools
CUPOLA_DRIVER_FUNCTION(cuDeviceGetMemPool, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemGetMemPool, 13000);
CUPOLA_DRIVER_FUNCTION(cuMemPoolCreate, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolDestroy, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolGetAttribute, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolSetAttribute, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolGetAccess, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolSetAccess, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolExportToShareableHandle, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolImportFromShareableHandle, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolExportPointer, 11020);
CUPOLA_DRIVER_FUNCTION(cuMemPoolImportPointer, 11020);
CUPOLA_DRIVER_FUNCTION(cuDeviceGetGraphMemAttribute, 11040);
CUPOLA_DRIVER_FUNCTION(cuDeviceSetGraphMemAttribute, 11040);
CUPOLA_DRIVER_FUNCTION(cuDeviceGraphMemTrim, 11040);

// Virtual memory
CUPOLA_DRIVER_FUNCTION(cuMemGetAllocationGranularity, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemCreate, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemRelease, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemAddressReserve, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemAddressFree, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemMap, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemUnmap, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemSetAccess, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemExportToShareableHandle, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemImportFromShareableHandle, 10020);
CUPOLA_DRIVER_FUNCTION(cuMemGetAllocationPropertiesFromHandle, 10020);
CUPOLA_DRIVER_FUNCTION(cuMulticastGetGranularity, 12010);
CUPOLA_DRIVER_FUNCTION(cuMulticastCreate, 12010);
CUPOLA_DRIVER_FUNCTION(cuMulticastAddDevice, 12010);
CUPOLA_DRIVER_FUNCTION(cuMulticastBindMem, 12010);
CUPOLA_DRIVER_FUNCTION(cuMulticastUnbind, 12010);

// Code and launches
CUPOLA_DRIVER_FUNCTION(cuLibraryLoadData, 12000);
CUPOLA_DRIVER_FUNCTION(cuLibraryUnload, 12000);
CUPOLA_DRIVER_FUNCTION(cuLibraryGetKernel, 12000);
CUPOLA_DRIVER_FUNCTION(cuLibraryGetModule, 12000);
CUPOLA_DRIVER_FUNCTION(cuLibraryGetGlobal, 12000);
CUPOLA_DRIVER_FUNCTION(cuLibraryGetManaged, 12000);
CUPOLA_DRIVER_FUNCTION(cuLibraryGetKernelCount, 12040);
CUPOLA_DRIVER_FUNCTION(cuLibraryEnumerateKernels, 12040);
CUPOLA_DRIVER_FUNCTION(cuKernelGetFunction, 12000);
CUPOLA_DRIVER_FUNCTION(cuKernelGetLibrary, 12050);
CUPOLA_DRIVER_FUNCTION(cuKernelGetName, 12030);
CUPOLA_DRIVER_FUNCTION(cuKernelGetParamInfo, 12040);
CUPOLA_DRIVER_FUNCTION(cuKernelGetAttribute, 12000);
CUPOLA_DRIVER_FUNCTION(cuKernelSetAttribute, 12000);
CUPOLA_DRIVER_FUNCTION(cuLaunchKernel, 4000);
CUPOLA_DRIVER_FUNCTION(cuLaunchKernelEx, 11060);
CUPOLA_DRIVER_FUNCTION(cuLinkCreate, 6050);
CUPOLA_DRIVER_FUNCTION(cuLinkAddData, 6050);
CUPOLA_DRIVER_FUNCTION(cuLinkComplete, 5050);
CUPOLA_DRIVER_FUNCTION(cuLinkDestroy, 5050);
CUPOLA_DRIVER_FUNCTION(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050);
CUPOLA_DRIVER_FUNCTION(cuOccupancyMaxPotentialBlockSize, 6050);
CUPOLA_DRIVER_FUNCTION(cuOccupancyAvailableDynamicSMemPerBlock, 10020);
CUPOLA_DRIVER_FUNCTION(cuOccupancyMaxPotentialClusterSize, 11070);
CUPOLA_DRIVER_FUNCTION(cuOccupancyMaxActiveClusters, 11070);

}  // namespace cupola::api
