#pragma once

#include "cupola/graph/work.hpp"
#include "cupola/runtime/stream.hpp"

namespace cupola {

/// Queues a call on the host, which later work in the stream waits for. `node::callback` makes one of any function. It
/// must make no CUDA call. Throws StateError while the stream is captured; add it to the GraphBuilder then.
void host_launch(const Stream& stream, node::Callback callback);

/// What `copy_on_host` takes.
struct HostCopy {
  void* target;
  const void* source;
  std::size_t size;
};

/// A Callback's function, whose data is a HostCopy.
void copy_on_host(void* copy) noexcept;

}  // namespace cupola
