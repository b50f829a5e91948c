#pragma once

#include <optional>

#include "cupola/runtime/context.hpp"
#include "cupola/runtime/event.hpp"

namespace cupola {

struct StreamState;

/// How a stream is scheduled, which is fixed when it is made.
struct StreamOptions {
  /// The stream neither waits for the legacy default stream nor holds it up.
  bool nonblocking = true;
  /// Lower numbers run first. By default the lowest priority, which is 0.
  std::optional<int> priority;
};

/// A stream with the context and GPU that it runs on. It owns nothing and costs nothing to copy.
struct StreamRef {
  CUstream handle;
  CUcontext context;
  int device;

  /// A stream that another library reports for `device`. A default stream's handle alone does not name a GPU.
  static StreamRef on_device(CUstream handle, int device);

  /// Makes later work on this stream wait for the work now in `producer`. It does nothing where they are one stream, or
  /// where this stream is being captured and `producer` is not: a graph is ordered when it is launched.
  void wait(const StreamRef& producer) const;
  /// Whether work queued now would go into a graph instead of running.
  bool is_capturing() const;
};

/// A queue of GPU work. Copies share the queue, which keeps its context alive.
class Stream : public Handle<Stream, StreamState> {
 public:
  static constexpr const char* kName = "Stream";

  /// A new stream in `context`. Throws ValueError for a priority that the GPU does not have.
  explicit Stream(const Context& context, const StreamOptions& options = {});
  /// Another copy of the stream whose `share()` gave `state`.
  explicit Stream(const std::shared_ptr<StreamState>& state) noexcept;

  /// Borrows a stream made elsewhere; `owner` is kept until the last copy goes.
  static Stream borrow(CUstream handle, std::shared_ptr<void> owner = {});
  /// Likewise, where the stream's GPU is known. A default stream then stays on that GPU.
  static Stream borrow(CUstream handle, const Device& device, std::shared_ptr<void> owner = {});
  /// The legacy default stream of whichever context is current when it is used; of GPU 0 where none is.
  static Stream legacy_default();
  /// Likewise, the default stream of whichever thread uses it.
  static Stream per_thread_default();
  /// See Device::default_stream.
  static Stream default_on(const Device& device);

  /// Records a new event after the work now in the stream.
  Event record(const EventOptions& options = {}) const;
  /// Records `event` again.
  void record(const Event& event) const;
  /// Makes later work wait for an event, or for the work now in another stream.
  void wait(const Event& event) const;
  void wait(const Stream& other) const;
  /// Waits for the work in the stream.
  void sync() const;
  /// Whether the work in the stream has finished.
  bool is_done() const;

  /// Whether it runs apart from the legacy default stream.
  bool is_nonblocking() const;
  /// 0 is the lowest, and negative numbers run first.
  int priority() const;
  /// Whether this is the legacy or the per-thread default stream.
  bool is_default() const noexcept;
  /// Whether it stays on one GPU, unlike a default stream that follows the thread's context.
  bool has_device() const;
  /// The context that it runs in, which it keeps alive.
  Context context() const;
  /// The GPU that it runs on.
  Device device() const;
  /// The SMs and work queues of its context. See resources.hpp.
  DeviceResources resources() const;
  /// Its handle, context and GPU as plain values, which are valid while the stream lives.
  StreamRef ref() const;
  /// For the driver's calls, and as a cudaStream_t for other libraries. Null once closed.
  CUstream handle() const noexcept { return raw<CUstream>(); }

  /// Open streams are equal where their handles are, but for the default streams of two GPUs.
  friend bool operator==(const Stream& a, const Stream& b) noexcept;
};

/// Throws ValueError unless streams and launches in `context` can have this priority.
void check_priority(const Context& context, int priority);

}  // namespace cupola
