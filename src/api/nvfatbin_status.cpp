#include "api/nvfatbin.hpp"
#include "api/status_table.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kNvfatbinStatuses[] = {
    CUPOLA_STATUS(NVFATBIN_ERROR_INTERNAL, "the library failed inside"),
    CUPOLA_STATUS(NVFATBIN_ERROR_ELF_ARCH_MISMATCH, "a cubin is not for the architecture given"),
    CUPOLA_STATUS(NVFATBIN_ERROR_ELF_SIZE_MISMATCH, "a cubin is not of the size given"),
    CUPOLA_STATUS(NVFATBIN_ERROR_MISSING_PTX_VERSION, "the PTX has no .version line"),
    CUPOLA_STATUS(NVFATBIN_ERROR_COMPRESSION_FAILED, "the code could not be compressed"),
    CUPOLA_STATUS(NVFATBIN_ERROR_UNRECOGNIZED_OPTION, "the library does not take one of the options"),
    CUPOLA_STATUS(NVFATBIN_ERROR_INVALID_ARCH, "the architecture is unknown"),
    CUPOLA_STATUS(NVFATBIN_ERROR_EMPTY_INPUT, "an input is empty"),
    CUPOLA_STATUS(NVFATBIN_ERROR_MISSING_PTX_ARCH, "the PTX has no .target line"),
    CUPOLA_STATUS(NVFATBIN_ERROR_PTX_ARCH_MISMATCH, "the PTX is not for the architecture given"),
};

}  // namespace

template <>
void throw_status(nvFatbinResult status, const char* call, std::string_view detail) {
  const StatusText text = look_up_status(kNvfatbinStatuses, status, "NVFATBIN_ERROR_");
  throw CudaError(status_message(text, call, detail), Library::nvfatbin, status, call);
}

}  // namespace cupola::api
