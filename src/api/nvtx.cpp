#include "api/nvtx.hpp"

#include <nvtx3/nvToolsExt.h>

#include <utility>

#include "cupola/support/process.hpp"
#include "support/variables.hpp"

namespace cupola::api {
namespace {

nvtxDomainHandle_t domain() {
  static nvtxDomainRegistration* const handle = nvtxDomainCreateA("Cupola");
  return handle;
}

}  // namespace

bool ProfilerRange::is_wanted() noexcept {
  // A profiler names its library in this variable, and NVTX's header loads it.
  return get_variable("NVTX_INJECTION64_PATH").has_value();
}

void ProfilerRange::begin(const std::string& name) noexcept {
  const nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                         .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message = {.ascii = name.c_str()}};
  id_ = nvtxDomainRangeStartEx(domain(), &attributes);
  open_ = true;
}

void ProfilerRange::end() noexcept {
  if (std::exchange(open_, false) && process::may_release()) nvtxDomainRangeEnd(domain(), id_);
}

}  // namespace cupola::api
