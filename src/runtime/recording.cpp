#include <utility>

#include "cupola/support/text.hpp"
#include "runtime/recording_sink.hpp"

namespace cupola::recording {
namespace {

thread_local Sink* innermost = nullptr;

}  // namespace

constinit std::atomic<int> open_count{0};

Sink* sink_of_this_thread() noexcept { return innermost; }

void refuse(Sink& sink, std::string_view what) {
  const std::string text = concat("a graphed function cannot record ", what);
  if (sink.refusal.empty()) sink.refusal = text;
  throw RecordingError(text);
}

Scope::Scope(Sink* sink) noexcept : own_(sink), outer_(std::exchange(innermost, sink)) {
  if (own_) ++open_count;
}

Scope::~Scope() {
  innermost = outer_;
  if (own_) --open_count;
}

}  // namespace cupola::recording
