#pragma once

#include <optional>

#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/host.hpp"

namespace cupola {

/// Marks a quick call that takes one of the driver's locks. Another thread may hold that lock while it waits for a
/// stream, and the stream may wait for a callback that needs the GIL. So once there are such callbacks, it is Blocking.
class MayQueue {
 public:
  MayQueue() noexcept {
    if (HostCallback::is_expected()) blocking_.emplace();
  }

 private:
  std::optional<Blocking> blocking_;
};

}  // namespace cupola
