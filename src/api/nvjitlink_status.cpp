#include "api/nvjitlink.hpp"
#include "api/status_table.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kNvjitlinkStatuses[] = {
    CUPOLA_STATUS(NVJITLINK_ERROR_UNRECOGNIZED_OPTION, "the linker does not take one of the options"),
    CUPOLA_STATUS(NVJITLINK_ERROR_MISSING_ARCH, "no architecture was given"),
    CUPOLA_STATUS(NVJITLINK_ERROR_INVALID_INPUT, "an input is not valid, or is for another architecture"),
    CUPOLA_STATUS(NVJITLINK_ERROR_PTX_COMPILE, "the PTX does not compile"),
    CUPOLA_STATUS(NVJITLINK_ERROR_NVVM_COMPILE, "the LTO-IR does not compile"),
    CUPOLA_STATUS(NVJITLINK_ERROR_INTERNAL, "the link failed"),
    CUPOLA_STATUS(NVJITLINK_ERROR_THREADPOOL, "the linker could not start its threads"),
    CUPOLA_STATUS(NVJITLINK_ERROR_UNRECOGNIZED_INPUT, "an input is in no known format"),
    CUPOLA_STATUS(NVJITLINK_ERROR_FINALIZE, "the code could not be finished for the GPU"),
    CUPOLA_STATUS(NVJITLINK_ERROR_NULL_INPUT, "an input is empty"),
    CUPOLA_STATUS(NVJITLINK_ERROR_INCOMPATIBLE_OPTIONS, "two of the options rule each other out"),
    CUPOLA_STATUS(NVJITLINK_ERROR_INCORRECT_INPUT_TYPE, "an input is not of the type that it claims"),
    CUPOLA_STATUS(NVJITLINK_ERROR_ARCH_MISMATCH, "an input is for another architecture"),
    CUPOLA_STATUS(NVJITLINK_ERROR_OUTDATED_LIBRARY, "an input comes from a compiler newer than the linker"),
    CUPOLA_STATUS(NVJITLINK_ERROR_MISSING_FATBIN, "an object file holds no GPU code"),
    CUPOLA_STATUS(NVJITLINK_ERROR_UNRECOGNIZED_ARCH, "the architecture is unknown"),
    CUPOLA_STATUS(NVJITLINK_ERROR_UNSUPPORTED_ARCH, "the linker no longer serves the architecture"),
    CUPOLA_STATUS(NVJITLINK_ERROR_LTO_NOT_ENABLED, "LTO-IR needs link_time_optimization"),
};

}  // namespace

template <>
void throw_status(nvJitLinkResult status, const char* call, std::string_view detail) {
  const StatusText text = look_up_status(kNvjitlinkStatuses, status, "NVJITLINK_ERROR_");
  throw CudaError(status_message(text, call, detail), Library::nvjitlink, status, call);
}

}  // namespace cupola::api
