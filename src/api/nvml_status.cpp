#include "api/nvml.hpp"
#include "api/status_table.hpp"
#include "cupola/api/nvml_errors.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kNvmlStatuses[] = {
    CUPOLA_STATUS(NVML_ERROR_UNINITIALIZED, "NVML has been shut down"),
    CUPOLA_STATUS(NVML_ERROR_INVALID_ARGUMENT, "an argument is not valid for this GPU"),
    CUPOLA_STATUS(NVML_ERROR_NOT_SUPPORTED, "this GPU or driver does not offer it"),
    CUPOLA_STATUS(NVML_ERROR_NO_PERMISSION, "this user may not do it; it usually takes root"),
    CUPOLA_STATUS(NVML_ERROR_ALREADY_INITIALIZED, "NVML has started already"),
    CUPOLA_STATUS(NVML_ERROR_NOT_FOUND, "there is no such object"),
    CUPOLA_STATUS(NVML_ERROR_INSUFFICIENT_SIZE, "the answer does not fit the room given"),
    CUPOLA_STATUS(NVML_ERROR_INSUFFICIENT_POWER, "the GPU's power cables are not all attached"),
    CUPOLA_STATUS(NVML_ERROR_DRIVER_NOT_LOADED, "NVIDIA's kernel module is not loaded"),
    CUPOLA_STATUS(NVML_ERROR_TIMEOUT, "nothing happened in the time given"),
    CUPOLA_STATUS(NVML_ERROR_IRQ_ISSUE, "the kernel found a fault in the GPU's interrupts"),
    CUPOLA_STATUS(NVML_ERROR_LIBRARY_NOT_FOUND, "libnvidia-ml could not be loaded"),
    CUPOLA_STATUS(NVML_ERROR_FUNCTION_NOT_FOUND, "this driver's NVML lacks the function"),
    CUPOLA_STATUS(NVML_ERROR_CORRUPTED_INFOROM, "the GPU's InfoROM is damaged"),
    CUPOLA_STATUS(NVML_ERROR_GPU_IS_LOST, "the GPU has fallen off the bus"),
    CUPOLA_STATUS(NVML_ERROR_RESET_REQUIRED, "the GPU must be reset first"),
    CUPOLA_STATUS(NVML_ERROR_OPERATING_SYSTEM, "the system, or a container's rules, denied access to the GPU"),
    CUPOLA_STATUS(NVML_ERROR_LIB_RM_VERSION_MISMATCH,
                  "the kernel module and libnvidia-ml are of different versions; reboot after a driver upgrade"),
    CUPOLA_STATUS(NVML_ERROR_IN_USE, "the GPU is in use"),
    CUPOLA_STATUS(NVML_ERROR_MEMORY, "there is not enough memory"),
    CUPOLA_STATUS(NVML_ERROR_NO_DATA, "there is no data"),
    CUPOLA_STATUS(NVML_ERROR_VGPU_ECC_NOT_SUPPORTED, "this virtual GPU does not work with ECC on"),
    CUPOLA_STATUS(NVML_ERROR_INSUFFICIENT_RESOURCES, "a resource other than memory ran out"),
    CUPOLA_STATUS(NVML_ERROR_FREQ_NOT_SUPPORTED, "the GPU does not run at that frequency"),
    CUPOLA_STATUS(NVML_ERROR_ARGUMENT_VERSION_MISMATCH, "this driver does not know that version of the request"),
    CUPOLA_STATUS(NVML_ERROR_DEPRECATED, "this driver no longer offers it"),
    CUPOLA_STATUS(NVML_ERROR_NOT_READY, "the system is not ready for it yet"),
    CUPOLA_STATUS(NVML_ERROR_GPU_NOT_FOUND, "no GPU was found"),
    CUPOLA_STATUS(NVML_ERROR_INVALID_STATE, "the object is not in a state that allows this"),
    CUPOLA_STATUS(NVML_ERROR_RESET_TYPE_NOT_SUPPORTED, "the GPU does not offer that kind of reset"),
    CUPOLA_STATUS(NVML_ERROR_UNKNOWN, "the driver failed inside"),
};

}  // namespace

template <>
void throw_status(nvmlReturn_t status, const char* call, std::string_view detail) {
  const std::string message = status_message(look_up_status(kNvmlStatuses, status, "NVML_ERROR_"), call, detail);
  if (status == NVML_ERROR_NOT_SUPPORTED) throw NvmlNotSupported(message, Library::nvml, status, call);
  throw NvmlError(message, Library::nvml, status, call);
}

}  // namespace cupola::api
