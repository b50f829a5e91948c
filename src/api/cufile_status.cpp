#include <cerrno>
#include <system_error>

#include "api/cufile.hpp"
#include "api/status_table.hpp"
#include "cupola/support/text.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kCufileStatuses[] = {
    CUPOLA_STATUS(CU_FILE_SUCCESS, "no error"),
    CUPOLA_STATUS(CU_FILE_DRIVER_NOT_INITIALIZED,
                  "cuFile is not open, or has neither nvidia-fs nor leave to use compatibility mode"),
    CUPOLA_STATUS(CU_FILE_DRIVER_INVALID_PROPS, "the configuration is not valid"),
    CUPOLA_STATUS(CU_FILE_DRIVER_UNSUPPORTED_LIMIT, "a setting is outside its range"),
    CUPOLA_STATUS(CU_FILE_DRIVER_VERSION_MISMATCH, "libcufile and the nvidia-fs module do not match"),
    CUPOLA_STATUS(CU_FILE_DRIVER_VERSION_READ_ERROR, "the version of nvidia-fs cannot be read"),
    CUPOLA_STATUS(CU_FILE_DRIVER_CLOSING, "cuFile is being closed"),
    CUPOLA_STATUS(CU_FILE_PLATFORM_NOT_SUPPORTED, "cuFile does not run on this platform"),
    CUPOLA_STATUS(CU_FILE_IO_NOT_SUPPORTED, "cuFile cannot use this file's disk or file system"),
    CUPOLA_STATUS(CU_FILE_DEVICE_NOT_SUPPORTED, "this GPU has no direct path to storage"),
    CUPOLA_STATUS(CU_FILE_NVFS_DRIVER_ERROR, "a request to nvidia-fs failed"),
    CUPOLA_STATUS(CU_FILE_CUDA_DRIVER_ERROR, "a call to the CUDA driver failed"),
    CUPOLA_STATUS(CU_FILE_CUDA_POINTER_INVALID, "the address is not in any allocation"),
    CUPOLA_STATUS(CU_FILE_CUDA_MEMORY_TYPE_INVALID, "cuFile cannot use this kind of memory"),
    CUPOLA_STATUS(CU_FILE_CUDA_POINTER_RANGE_ERROR, "the range runs past the end of its allocation"),
    CUPOLA_STATUS(CU_FILE_CUDA_CONTEXT_MISMATCH, "the memory belongs to another context"),
    CUPOLA_STATUS(CU_FILE_INVALID_MAPPING_SIZE, "more memory would be pinned than the limit allows"),
    CUPOLA_STATUS(CU_FILE_INVALID_MAPPING_RANGE, "the range runs past the memory that was registered"),
    CUPOLA_STATUS(CU_FILE_INVALID_FILE_TYPE, "cuFile takes only regular files and block devices"),
    CUPOLA_STATUS(CU_FILE_INVALID_FILE_OPEN_FLAG,
                  "the file was opened with a flag that cuFile refuses, such as O_APPEND"),
    CUPOLA_STATUS(CU_FILE_DIO_NOT_SET, "the file was opened without O_DIRECT"),
    CUPOLA_STATUS(CU_FILE_INVALID_VALUE, "an argument is not valid"),
    CUPOLA_STATUS(CU_FILE_MEMORY_ALREADY_REGISTERED, "this memory is registered already"),
    CUPOLA_STATUS(CU_FILE_MEMORY_NOT_REGISTERED, "this memory was never registered"),
    CUPOLA_STATUS(CU_FILE_PERMISSION_DENIED, "access to the file or to nvidia-fs was refused"),
    CUPOLA_STATUS(CU_FILE_DRIVER_ALREADY_OPEN, "parameters can be set only while cuFile is closed"),
    CUPOLA_STATUS(CU_FILE_HANDLE_NOT_REGISTERED, "the file is not registered, or could not be"),
    CUPOLA_STATUS(CU_FILE_HANDLE_ALREADY_REGISTERED, "this descriptor is registered already"),
    CUPOLA_STATUS(CU_FILE_DEVICE_NOT_FOUND, "there is no such GPU"),
    CUPOLA_STATUS(CU_FILE_INTERNAL_ERROR, "cuFile failed inside"),
    CUPOLA_STATUS(CU_FILE_GETNEWFD_FAILED, "cuFile could not open the file a second time"),
    CUPOLA_STATUS(CU_FILE_NVFS_SETUP_ERROR, "cuFile could not start"),
    CUPOLA_STATUS(CU_FILE_IO_DISABLED, "cufile.json bars this file from the direct path"),
    CUPOLA_STATUS(CU_FILE_BATCH_SUBMIT_FAILED, "the batch was not accepted"),
    CUPOLA_STATUS(CU_FILE_GPU_MEMORY_PINNING_FAILED, "GPU memory could not be pinned"),
    CUPOLA_STATUS(CU_FILE_BATCH_FULL, "the batch has no room for more entries"),
    CUPOLA_STATUS(CU_FILE_ASYNC_NOT_SUPPORTED, "stream I/O is not available here"),
    CUPOLA_STATUS(CU_FILE_INTERNAL_BATCH_SETUP_ERROR, "the batch could not be made; a later try may work"),
    CUPOLA_STATUS(CU_FILE_INTERNAL_BATCH_SUBMIT_ERROR, "the batch could not be started; a later try may work"),
    CUPOLA_STATUS(CU_FILE_INTERNAL_BATCH_GETSTATUS_ERROR, "the batch could not be asked; a later try may work"),
    CUPOLA_STATUS(CU_FILE_INTERNAL_BATCH_CANCEL_ERROR, "the batch could not be stopped; a later try may work"),
    CUPOLA_STATUS(CU_FILE_NOMEM_ERROR, "cuFile ran out of memory"),
    CUPOLA_STATUS(CU_FILE_IO_ERROR, "the read or write failed"),
    CUPOLA_STATUS(CU_FILE_INTERNAL_BUF_REGISTER_ERROR, "the memory could not be registered"),
    CUPOLA_STATUS(CU_FILE_HASH_OPR_ERROR, "cuFile could not update its table of handles"),
    CUPOLA_STATUS(CU_FILE_INVALID_CONTEXT_ERROR, "no usable context is current"),
    CUPOLA_STATUS(CU_FILE_NVFS_INTERNAL_DRIVER_ERROR, "nvidia-fs failed inside"),
    CUPOLA_STATUS(CU_FILE_BATCH_NOCOMPAT_ERROR, "this batch needs compatibility mode, which is off"),
};

/// A failed open can give a negated errno in place of a status.
StatusText describe(int code) {
  if (IS_CUFILE_ERR(code)) return look_up_status(kCufileStatuses, code, "CU_FILE_ERROR_");
  return {concat("errno ", code), std::generic_category().message(code)};
}

}  // namespace

int cufile_failure(ssize_t count, int error_number) noexcept {
  if (count != -1) return static_cast<int>(-count);
  return error_number ? std::abs(error_number) : EIO;
}

template <>
void throw_status(CUfileError_t status, const char* call, std::string_view detail) {
  const int code = std::abs(static_cast<int>(status.err));
  std::string message = status_message(describe(code), call, detail);
  if (code == CU_FILE_CUDA_DRIVER_ERROR && status.cu_err != CUDA_SUCCESS) {
    message += concat("; the driver gave ", describe_driver_status(status.cu_err).name);
  }
  if (const std::string line = cufile_log::take_error(); !line.empty()) message += concat("; cuFile logged: ", line);
  throw CudaError(message, Library::cufile, code, call);
}

}  // namespace cupola::api
