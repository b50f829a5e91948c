#include "graph/replay/executable.hpp"

#include "api/recent_launches.hpp"
#include "cupola/support/host.hpp"
#include "memory/home_streams.hpp"
#include "runtime/stream_state.hpp"

namespace cupola::replay {

Executable::Executable(const StreamRef& stream)
    : stream_(stream), context_(Context::borrow(stream.context)), thread_(this_thread()) {}

Executable::~Executable() {
  if (!graph_ || !process::may_release()) return;
  const Blocking blocking;
  const ContextScope scope(stream_.context, std::nothrow);
  const RelaxedCapture relaxed;
  if (exec_) api::cuGraphExecDestroy.release(exec_);
  api::cuGraphDestroy.release(graph_);
}

bool Executable::is_for(const StreamRef& stream) const {
  return is_same_stream(stream, stream_) && (stream.handle != CU_STREAM_PER_THREAD || thread_ == this_thread());
}

// Node by node and not by a capture, which would make other threads' waits for the GPU fail meanwhile.
bool Executable::build(std::span<Step> steps) {
  const RelaxedCapture relaxed;
  api::cuGraphCreate(&graph_, 0);
  for (Step& step : steps) {
    nodes_.push_back(step.add_to(graph_, nodes_.empty() ? nullptr : nodes_.back(), stream_));
    if (!nodes_.back()) return false;
  }
  CUDA_GRAPH_INSTANTIATE_PARAMS options{};
  return api::cuGraphInstantiateWithParams.unchecked(&exec_, graph_, &options) == CUDA_SUCCESS;
}

bool Executable::launch(std::span<Step> steps, std::span<const Value> values, std::span<const Argument> arguments) {
  if (is_refused_) return false;
  // A number that does not fit must throw before any node changes.
  for (Step& step : steps) {
    if (!graph_ || step.differs(values_, values)) step.take(values, arguments, stream_);
  }
  is_refused_ = true;
  if (!graph_) {
    if (!build(steps)) return false;
  } else {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].differs(values_, values) && !steps[i].update(exec_, nodes_[i], stream_)) return false;
    }
  }
  is_refused_ = false;
  values_.assign(values.begin(), values.end());
  api::cuGraphLaunch(exec_, stream_.handle);
  api::note_launch("a graphed function");
  return true;
}

}  // namespace cupola::replay
