#include "runtime/stream_watch.hpp"

#include <algorithm>
#include <utility>

#include "cupola/runtime/device.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {
namespace {

thread_local StreamWatch* innermost = nullptr;

}  // namespace

constinit std::atomic<int> StreamWatch::count_{0};

StreamWatch::StreamWatch() : outer_(std::exchange(innermost, this)) { ++count_; }

StreamWatch::~StreamWatch() {
  innermost = outer_;
  --count_;
}

void StreamWatch::note_here(const StreamRef& stream, const Stream* owner) {
  const auto is_same = [&](const Stream& known) { return is_same_stream(known.ref(), stream); };
  if (!innermost || std::ranges::any_of(innermost->streams_, is_same)) return;
  innermost->streams_.push_back(owner && !owner->is_default() ? *owner
                                                              : Stream::borrow(stream.handle, Device(stream.device)));
}

}  // namespace cupola
