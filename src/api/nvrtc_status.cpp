#include "api/nvrtc.hpp"
#include "api/status_table.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kNvrtcStatuses[] = {
    CUPOLA_STATUS(NVRTC_SUCCESS, "no error"),
    CUPOLA_STATUS(NVRTC_ERROR_OUT_OF_MEMORY, "the compiler ran out of host memory"),
    CUPOLA_STATUS(NVRTC_ERROR_PROGRAM_CREATION_FAILURE, "the program could not be created"),
    CUPOLA_STATUS(NVRTC_ERROR_INVALID_INPUT, "an argument is not valid"),
    CUPOLA_STATUS(NVRTC_ERROR_INVALID_PROGRAM, "the program handle is not valid"),
    CUPOLA_STATUS(NVRTC_ERROR_INVALID_OPTION, "the compiler does not take one of the options"),
    CUPOLA_STATUS(NVRTC_ERROR_COMPILATION, "the source does not compile"),
    CUPOLA_STATUS(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE,
                  "libnvrtc-builtins of the compiler's own version could not be loaded"),
    CUPOLA_STATUS(NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION, "name expressions must be added before compiling"),
    CUPOLA_STATUS(NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION, "mangled names exist only after compiling"),
    CUPOLA_STATUS(NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID, "that name expression was not added before compiling"),
    CUPOLA_STATUS(NVRTC_ERROR_INTERNAL_ERROR, "the compiler failed inside"),
    CUPOLA_STATUS(NVRTC_ERROR_TIME_FILE_WRITE_FAILED, "the timing file could not be written"),
    CUPOLA_STATUS(NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED, "no precompiled header was asked for"),
    CUPOLA_STATUS(NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED, "the precompiled header does not fit its heap"),
    CUPOLA_STATUS(NVRTC_ERROR_PCH_CREATE, "the precompiled header could not be made"),
    CUPOLA_STATUS(NVRTC_ERROR_CANCELLED, "the compile was stopped"),
    CUPOLA_STATUS(NVRTC_ERROR_TIME_TRACE_FILE_WRITE_FAILED, "the time trace could not be written"),
    CUPOLA_STATUS(NVRTC_ERROR_BUSY, "the compiler is busy"),
};

}  // namespace

StatusText describe_nvrtc_status(int code) { return look_up_status(kNvrtcStatuses, code, "NVRTC_ERROR_"); }

template <>
void throw_status(nvrtcResult status, const char* call, std::string_view detail) {
  throw CudaError(status_message(describe_nvrtc_status(status), call, detail), Library::nvrtc, status, call);
}

}  // namespace cupola::api
