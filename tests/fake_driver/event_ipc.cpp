// An imported event is a new one that is always done.

#include <unistd.h>

#include <cstring>

#include "fake_driver/fake.hpp"

namespace fake {

FAKE(cuIpcGetEventHandle, 4010, CUipcEventHandle* out, CUevent event) {
  require((get<Event>(event).flags & CU_EVENT_INTERPROCESS) != 0);
  *out = {};
  std::snprintf(out->reserved, sizeof out->reserved, "event %s of %d", hex(event).c_str(), getpid());
}

FAKE(cuIpcOpenEventHandle, 4010, CUevent* out, CUipcEventHandle handle) {
  require(std::strncmp(handle.reserved, "event ", 6) == 0, CUDA_ERROR_INVALID_HANDLE);
  Event event;
  event.context = current_context();
  event.flags = CU_EVENT_DISABLE_TIMING;
  *out = add<CUevent>("event", event);
}

}  // namespace fake
