#pragma once

#include "cupola/graph/graph.hpp"

namespace cupola {

struct BuilderState;

/// Which threads may make calls that are unsafe during a capture, such as a synchronous allocation: none, all but this
/// one, or all.
enum class CaptureMode { global, thread_only, relaxed };

/// Makes a graph from the work queued in a stream. The graph keeps alive the kernels, buffers and callbacks that Cupola
/// queued. Dropping a builder abandons its capture, and leaves the stream usable.
class GraphBuilder : public Handle<GraphBuilder, BuilderState> {
 public:
  static constexpr const char* kName = "GraphBuilder";

  /// Will capture `stream`, or a new stream on `device`.
  explicit GraphBuilder(const Stream& stream, CaptureMode mode = CaptureMode::relaxed);
  explicit GraphBuilder(const Device& device, CaptureMode mode = CaptureMode::relaxed);

  /// Starts the capture, by default in the mode given at construction. A builder captures once.
  void begin_building(std::optional<CaptureMode> mode = std::nullopt) const;
  /// Ends it. If that throws, the graph is lost but the stream is usable.
  void end_building() const;
  /// Ends it, if it is running, and throws the graph away.
  void abandon() const noexcept;
  /// Runs `work` in a CaptureScope.
  const GraphBuilder& capture(const std::function<void()>& work) const;

  /// Throws where an error has invalidated the capture.
  bool is_building() const;
  /// Whether the capture was ever started. It stays true afterwards.
  bool has_begun() const;
  /// Whether the capture is over, so that nothing more can be added.
  bool has_ended() const;
  /// Whether it came from `split`, and so must be joined before the capture ends.
  bool is_join_required() const;

  /// The graph, once the capture has ended. A conditional's body has one before it begins too.
  GraphDefinition definition() const;
  /// Instantiates the graph, once the capture has ended. Each call gives a new one.
  Graph complete(const GraphCompleteOptions& options = {}) const;

  /// Adds a node, such as a callback or a child graph, after the work captured so far.
  GraphNode add(const NodeParams& params) const;

  /// This builder and `count - 1` new ones, whose work may run side by side.
  std::vector<GraphBuilder> split(std::size_t count) const;
  /// Makes one of the builders wait for the others, and closes those. Returns the position of the one that goes on.
  static std::size_t join(std::span<GraphBuilder> builders);

  /// A condition of the graph being captured. With `default_value`, each launch starts by setting it to that.
  GraphCondition create_condition(std::optional<unsigned> default_value = std::nullopt) const;
  /// Adds a node whose body runs once if the condition is not 0. Returns the body's builder.
  GraphBuilder if_then(GraphCondition condition) const;
  /// Adds a node with a body for a condition that is not 0, and one for 0. Returns their builders in that order.
  std::pair<GraphBuilder, GraphBuilder> if_else(GraphCondition condition) const;
  /// Adds a node whose body runs again and again until the condition is 0. Returns the body's builder.
  GraphBuilder while_loop(GraphCondition condition) const;
  /// Adds a node that runs the body numbered by the condition, or none from `count` on. Returns their builders.
  std::vector<GraphBuilder> switch_on(GraphCondition condition, unsigned count) const;

  /// Work queued on it during the capture goes into the graph.
  const Stream& stream() const;
  /// So that it can be given wherever a stream is taken.
  operator const Stream&() const { return stream(); }

 private:
  explicit GraphBuilder(const std::shared_ptr<BuilderState>& state) noexcept;
  std::vector<GraphBuilder> branch(const node::Conditional& conditional) const;
};

/// Begins building unless that has begun, and sends this thread's work that names no stream to the builder.
class CaptureScope {
 public:
  /// Scopes may nest: the innermost gets the work.
  explicit CaptureScope(const GraphBuilder& builder);
  /// Without `finish`, abandons the capture that it began.
  ~CaptureScope();
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;

  /// Ends the capture that it began.
  void finish();

 private:
  void leave() noexcept;

  GraphBuilder builder_;
  bool began_;
  /// The thread's list of scopes shares it. It is closed on leaving, which may be on another thread.
  std::shared_ptr<Stream> stream_;
};

/// The graph of what `work` queues in `stream`. Give it to a Graph's constructor or to `update_or_instantiate`.
GraphDefinition capture_graph(const Stream& stream, const std::function<void()>& work,
                              CaptureMode mode = CaptureMode::relaxed);

}  // namespace cupola
