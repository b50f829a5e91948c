#pragma once

#include "cupola/support/host.hpp"
#include "memory/allocation.hpp"

namespace cupola {

/// The scope of queueing work on buffers. It holds them and the stream, which another Python thread may close
/// meanwhile.
class Queueing {
 public:
  Queueing(const Stream& stream, const Buffer& first, const Buffer& second)
      : held_{stream.share(), first.share(), second.share()}, stream_(stream.ref()), scope_(stream_.context) {}

  CUstream stream() const noexcept { return stream_.handle; }

 private:
  std::shared_ptr<void> held_[3];
  StreamRef stream_;
  Blocking blocking_;
  ContextScope scope_;
};

}  // namespace cupola
