#include "api/nvvm.hpp"
#include "api/status_table.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kNvvmStatuses[] = {
    CUPOLA_STATUS(NVVM_ERROR_OUT_OF_MEMORY, "the compiler ran out of host memory"),
    CUPOLA_STATUS(NVVM_ERROR_PROGRAM_CREATION_FAILURE, "the program could not be created"),
    CUPOLA_STATUS(NVVM_ERROR_IR_VERSION_MISMATCH, "the IR is of a version that this compiler does not read"),
    CUPOLA_STATUS(NVVM_ERROR_INVALID_INPUT, "an argument is not valid"),
    CUPOLA_STATUS(NVVM_ERROR_INVALID_PROGRAM, "the program handle is not valid"),
    CUPOLA_STATUS(NVVM_ERROR_INVALID_IR, "the IR is not valid"),
    CUPOLA_STATUS(NVVM_ERROR_INVALID_OPTION, "the compiler does not take one of the options"),
    CUPOLA_STATUS(NVVM_ERROR_NO_MODULE_IN_PROGRAM, "there is nothing to compile"),
    CUPOLA_STATUS(NVVM_ERROR_COMPILATION, "the IR does not compile"),
    CUPOLA_STATUS(NVVM_ERROR_CANCELLED, "the compile was stopped"),
};

}  // namespace

template <>
void throw_status(nvvmResult status, const char* call, std::string_view detail) {
  const StatusText text = look_up_status(kNvvmStatuses, status, "NVVM_ERROR_");
  throw CudaError(status_message(text, call, detail), Library::nvvm, status, call);
}

}  // namespace cupola::api
