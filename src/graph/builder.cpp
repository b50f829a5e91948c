#include "cupola/graph/builder.hpp"

#include "cupola/support/text.hpp"
#include "graph/stream_capture.hpp"

namespace cupola {

struct BuilderState {
  BuilderState(Stream stream, std::shared_ptr<StreamCapture> capture, CaptureMode mode, bool is_fork)
      : stream(std::move(stream)), capture(std::move(capture)), mode(mode), is_fork(is_fork) {}
  BuilderState(const BuilderState&) = delete;
  BuilderState& operator=(const BuilderState&) = delete;
  ~BuilderState() {
    if (!is_fork) capture->abandon();
  }

  Stream stream;
  std::shared_ptr<StreamCapture> capture;
  CaptureMode mode;
  bool is_fork;
};

namespace {

using Phase = StreamCapture::Phase;

/// Each has a stream of its own.
constexpr std::size_t kMostForks = 1 << 16;

std::shared_ptr<BuilderState> create(const Stream& stream, CaptureMode mode, std::optional<GraphDefinition> body = {},
                                     std::shared_ptr<StreamCapture> parent = {}) {
  stream.share();
  return std::make_shared<BuilderState>(
      stream, std::make_shared<StreamCapture>(stream, std::move(body), std::move(parent)), mode, false);
}

void require_building(const GraphBuilder& builder, const char* action) {
  if (!builder.is_building()) throw StateError(concat("cannot ", action, " while the builder is not building"));
}

/// This thread's scopes, the innermost last. Python's generators may leave them in any order.
thread_local std::vector<std::shared_ptr<Stream>> scopes;

}  // namespace

GraphBuilder::GraphBuilder(const Stream& stream, CaptureMode mode) : GraphBuilder(create(stream, mode)) {}

GraphBuilder::GraphBuilder(const Device& device, CaptureMode mode) : GraphBuilder(device.create_stream(), mode) {}

GraphBuilder::GraphBuilder(const std::shared_ptr<BuilderState>& state) noexcept : Handle(state, state.get()) {}

void GraphBuilder::begin_building(std::optional<CaptureMode> mode) const {
  const auto state = share();
  if (state->capture->phase() == Phase::running) throw StateError("this builder is already building");
  if (has_begun()) throw StateError("a builder cannot resume building once it has ended; make a new one");
  state->capture->begin(mode.value_or(state->mode));
}

void GraphBuilder::end_building() const {
  const auto state = share();
  if (state->capture->phase() != Phase::running) throw StateError("this builder is not building");
  if (state->is_fork) throw StateError("a builder from split() cannot end the capture; join() it, and end the first");
  state->capture->end();
}

void GraphBuilder::abandon() const noexcept {
  if (is_closed()) return;
  const auto state = share();
  state->capture->abandon();
}

const GraphBuilder& GraphBuilder::capture(const std::function<void()>& work) const {
  CaptureScope scope(*this);
  work();
  scope.finish();
  return *this;
}

bool GraphBuilder::is_building() const {
  const auto state = share();
  if (state->capture->phase() != Phase::running) return false;
  const StreamRef stream = state->stream.ref();
  const ContextScope scope(stream.context);
  const CUstreamCaptureStatus status = CapturePoint::of(stream.handle).status;
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    throw StateError("an error has invalidated this capture; end_building() or close() frees the stream");
  }
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

bool GraphBuilder::has_begun() const { return share()->capture->phase() != Phase::not_begun; }

bool GraphBuilder::has_ended() const { return has_begun() && share()->capture->phase() != Phase::running; }

bool GraphBuilder::is_join_required() const { return share()->is_fork; }

GraphDefinition GraphBuilder::definition() const {
  const StreamCapture& capture = *share()->capture;
  if (share()->is_fork) throw StateError("a forked builder has no graph of its own; ask the builder that was split");
  switch (capture.phase()) {
    case Phase::not_begun:
      if (capture.is_body()) break;
      throw StateError("this builder has not finished building, nor begun: call begin_building() first");
    case Phase::running: throw StateError("this builder has not finished building: its capture needs end_building()");
    case Phase::failed: throw StateError("this builder has no graph: its capture failed or was abandoned");
    case Phase::ended: break;
  }
  return capture.graph();
}

Graph GraphBuilder::complete(const GraphCompleteOptions& options) const {
  if (share()->capture->is_body()) throw StateError("a conditional's body is completed with the graph that it is in");
  return Graph(definition(), options);
}

GraphNode GraphBuilder::add(const NodeParams& params) const {
  const auto state = share();
  require_building(*this, "add a node");
  const StreamRef stream = state->stream.ref();
  const GraphAccess access(state->capture->graph(), &params);
  const ContextScope scope(stream.context);
  const CapturePoint at = CapturePoint::of(stream.handle);
  GraphNode node = access.add(params, {at.tail, at.tail_size}, at.tail_data);
  CUgraphNode handle = node.handle();
  api::cuStreamUpdateCaptureDependencies(stream.handle, &handle, nullptr, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  return node;
}

std::vector<GraphBuilder> GraphBuilder::split(std::size_t count) const {
  const auto state = share();
  if (count < 2 || count > kMostForks)
    throw ValueError(concat("split takes a count from 2 to ", kMostForks, ", not ", count));
  require_building(*this, "split");
  std::vector<GraphBuilder> builders{GraphBuilder(state)};
  const Event fork_point = state->stream.record();
  const StreamOptions options{.priority = state->stream.priority()};
  while (builders.size() < count) {
    const Stream fork(state->stream.context(), options);
    state->capture->add_fork(fork);
    fork.wait(fork_point);
    builders.push_back(GraphBuilder(std::make_shared<BuilderState>(fork, state->capture, state->mode, true)));
  }
  return builders;
}

std::size_t GraphBuilder::join(std::span<GraphBuilder> builders) {
  if (builders.size() < 2) throw ValueError(concat("join takes at least two builders, not ", builders.size()));
  std::size_t root = 0;
  for (std::size_t i = 0; i < builders.size(); ++i) {
    if (builders[i].share()->capture != builders[0].share()->capture) {
      throw ValueError("only builders that were split from one another can be joined");
    }
    if (!builders[i].is_join_required()) root = i;
  }
  const GraphBuilder first = builders[root];
  require_building(first, "join");
  for (const GraphBuilder& builder : builders) {
    if (builder != first) first.stream().wait(builder.stream());
  }
  for (GraphBuilder& builder : builders) {
    if (builder != first) builder.close();
  }
  return root;
}

GraphCondition GraphBuilder::create_condition(std::optional<unsigned> default_value) const {
  require_building(*this, "create a condition");
  return share()->capture->graph().create_condition(default_value);
}

std::vector<GraphBuilder> GraphBuilder::branch(const node::Conditional& conditional) const {
  const auto state = share();
  std::vector<GraphBuilder> builders;
  for (const GraphDefinition& body : add(conditional).bodies()) {
    const auto inner = create(Stream(state->stream.context()), state->mode, body, state->capture);
    state->capture->add_body(inner->capture);
    builders.push_back(GraphBuilder(inner));
  }
  return builders;
}

GraphBuilder GraphBuilder::if_then(GraphCondition condition) const { return branch({condition}).front(); }

std::pair<GraphBuilder, GraphBuilder> GraphBuilder::if_else(GraphCondition condition) const {
  const auto both = branch({.condition = condition, .branches = 2});
  return {both[0], both[1]};
}

GraphBuilder GraphBuilder::while_loop(GraphCondition condition) const {
  return branch({condition, node::Conditional::Kind::while_loop}).front();
}

std::vector<GraphBuilder> GraphBuilder::switch_on(GraphCondition condition, unsigned count) const {
  return branch({condition, node::Conditional::Kind::switch_on, count});
}

const Stream& GraphBuilder::stream() const { return share()->stream; }

CaptureScope::CaptureScope(const GraphBuilder& builder)
    : builder_(builder),
      began_(!builder_.has_begun() || builder_.has_ended()),
      stream_(std::make_shared<Stream>(builder_.stream())) {
  scopes.reserve(scopes.size() + 1);
  if (began_) builder_.begin_building();
  scopes.push_back(stream_);
  capture::set_current_stream(stream_.get());
}

CaptureScope::~CaptureScope() {
  leave();
  if (began_) builder_.abandon();
}

void CaptureScope::leave() noexcept {
  stream_->close();
  std::erase_if(scopes, [](const auto& stream) { return stream->is_closed(); });
  capture::set_current_stream(scopes.empty() ? nullptr : scopes.back().get());
}

void CaptureScope::finish() {
  leave();
  if (!began_) return;
  // Throws where a failure inside has ended the capture already.
  builder_.has_ended() ? void(builder_.definition()) : builder_.end_building();
}

GraphDefinition capture_graph(const Stream& stream, const std::function<void()>& work, CaptureMode mode) {
  return GraphBuilder(stream, mode).capture(work).definition();
}

}  // namespace cupola
