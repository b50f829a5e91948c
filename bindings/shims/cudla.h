/* The C interface of cuDLA 1.5. NVIDIA publishes its header for Arm alone, and the bindings are built everywhere.
   tests/python/bindings/test_cudla.py checks each declaration against that header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
  cudlaSuccess,
  cudlaErrorInvalidParam,
  cudlaErrorOutOfResources,
  cudlaErrorCreationFailed,
  cudlaErrorInvalidAddress,
  cudlaErrorOs,
  cudlaErrorCuda,
  cudlaErrorUmd,
  cudlaErrorInvalidDevice,
  cudlaErrorInvalidAttribute,
  cudlaErrorIncompatibleDlaSWVersion,
  cudlaErrorMemoryRegistered,
  cudlaErrorInvalidModule,
  cudlaErrorUnsupportedOperation,
  cudlaErrorNvSci,
  cudlaErrorDriverNotFound,
  cudlaErrorDlaErrInvalidInput = 0x40000001,
  cudlaErrorDlaErrInvalidPreAction,
  cudlaErrorDlaErrNoMem,
  cudlaErrorDlaErrProcessorBusy,
  cudlaErrorDlaErrTaskStatusMismatch,
  cudlaErrorDlaErrEngineTimeout,
  cudlaErrorDlaErrDataMismatch,
  cudlaErrorUnknown = INT32_MAX
} cudlaStatus;

typedef enum { CUDLA_CUDA_DLA, CUDLA_STANDALONE } cudlaMode;
typedef enum { CUDLA_UNIFIED_ADDRESSING, CUDLA_DEVICE_VERSION } cudlaDevAttributeType;
typedef enum { CUDLA_NVSCISYNC_FENCE = 1, CUDLA_NVSCISYNC_FENCE_SOF } cudlaFenceType;
typedef enum { CUDLA_MODULE_DEFAULT, CUDLA_MODULE_ENABLE_FAULT_DIAGNOSTICS } cudlaModuleLoadFlags;
typedef enum { CUDLA_READ_WRITE_PERM, CUDLA_READ_ONLY_PERM, CUDLA_TASK_STATISTICS } cudlaAccessPermissionFlags;
typedef enum { CUDLA_SUBMIT_NOOP = 1, CUDLA_SUBMIT_SKIP_LOCK_ACQUIRE, CUDLA_SUBMIT_DIAGNOSTICS_TASK = 4 } cudlaSubmissionFlags;
typedef enum {
  CUDLA_SCRATCH_MEMORY_DEFAULT,
  CUDLA_SCRATCH_MEMORY_SHARED_STATIC = 2,
  CUDLA_SCRATCH_MEMORY_CONFIG_MAX = INT32_MAX
} cudlaScratchMemoryConfig;
typedef enum {
  CUDLA_NUM_INPUT_TENSORS,
  CUDLA_NUM_OUTPUT_TENSORS,
  CUDLA_INPUT_TENSOR_DESCRIPTORS,
  CUDLA_OUTPUT_TENSOR_DESCRIPTORS,
  CUDLA_NUM_OUTPUT_TASK_STATISTICS,
  CUDLA_OUTPUT_TASK_STATISTICS_DESCRIPTORS
} cudlaModuleAttributeType;

typedef struct cudlaDevHandle_t* cudlaDevHandle;
typedef struct cudlaModule_t* cudlaModule;

typedef struct { const void* extBufObject; unsigned long long size; } cudlaExternalMemoryHandleDesc;
typedef struct { const void* extSyncObject; } cudlaExternalSemaphoreHandleDesc;
typedef union { uint8_t unifiedAddressingSupported; uint32_t deviceVersion; } cudlaDevAttribute;
typedef struct { void* fence; cudlaFenceType type; } CudlaFence;
typedef struct { const CudlaFence* preFences; uint32_t numEvents; } cudlaWaitEvents;
typedef struct { uint64_t* const* devPtrs; CudlaFence* eofFences; uint32_t numEvents; } cudlaSignalEvents;

typedef struct {
  char name[81];
  uint64_t size, n, c, h, w;
  uint8_t dataFormat, dataType, dataCategory, pixelFormat, pixelMapping;
  uint32_t stride[8];
} cudlaModuleTensorDescriptor;

typedef union {
  uint32_t numInputTensors, numOutputTensors;
  cudlaModuleTensorDescriptor *inputTensorDesc, *outputTensorDesc;
} cudlaModuleAttribute;

typedef struct {
  cudlaModule moduleHandle;
  uint64_t* const* outputTensor;
  uint32_t numOutputTensors, numInputTensors;
  const uint64_t* const* inputTensor;
  const cudlaWaitEvents* waitEvents;
  cudlaSignalEvents* signalEvents;
} cudlaTask;

cudlaStatus cudlaGetVersion(uint64_t* version);
cudlaStatus cudlaDeviceGetCount(uint64_t* pNumDevices);
cudlaStatus cudlaCreateDevice(uint64_t device, cudlaDevHandle* devHandle, uint32_t flags);
cudlaStatus cudlaDestroyDevice(cudlaDevHandle devHandle);
cudlaStatus cudlaDeviceGetAttribute(cudlaDevHandle devHandle, cudlaDevAttributeType attrib, cudlaDevAttribute* pAttribute);
cudlaStatus cudlaGetLastError(cudlaDevHandle devHandle);
cudlaStatus cudlaSetTaskTimeoutInMs(cudlaDevHandle devHandle, uint32_t timeout);
cudlaStatus cudlaMemRegister(cudlaDevHandle devHandle, const uint64_t* ptr, size_t size, uint64_t** devPtr, uint32_t flags);
cudlaStatus cudlaMemUnregister(cudlaDevHandle devHandle, const uint64_t* devPtr);
cudlaStatus cudlaModuleLoadFromMemory(cudlaDevHandle devHandle, const uint8_t* pModule, size_t moduleSize,
                                      cudlaModule* hModule, uint32_t flags);
cudlaStatus cudlaModuleGetAttributes(cudlaModule hModule, cudlaModuleAttributeType attrType,
                                     cudlaModuleAttribute* attribute);
cudlaStatus cudlaModuleUnload(cudlaModule hModule, uint32_t flags);
cudlaStatus cudlaSubmitTask(cudlaDevHandle devHandle, const cudlaTask* ptrToTasks, uint32_t numTasks, void* stream,
                            uint32_t flags);
