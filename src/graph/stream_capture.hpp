#pragma once

#include "cupola/graph/builder.hpp"
#include "graph/state.hpp"

namespace cupola {

/// One run of the driver's stream capture, into a new graph or a conditional's body.
class StreamCapture {
 public:
  enum class Phase { not_begun, running, ended, failed };

  /// `body` is the graph to fill, of a node that `parent` added, or nothing for a new one.
  StreamCapture(Stream stream, std::optional<GraphDefinition> body, std::shared_ptr<StreamCapture> parent);

  void begin(CaptureMode mode);
  /// Throws where the driver refuses, after which every stream is usable again.
  void end();
  void abandon() noexcept;

  /// Notes a stream that has joined the capture, or a body that may be captured meanwhile.
  void add_fork(Stream fork);
  void add_body(const std::shared_ptr<StreamCapture>& body);

  Phase phase() const noexcept { return phase_; }
  bool is_body() const noexcept { return is_body_; }
  /// A body's, or else the one that has begun.
  const GraphDefinition& graph() const { return *graph_; }

 private:
  /// Takes what the stream's newest node uses. False if the capture is another library's.
  static bool keep(CUstream stream, std::vector<Use>& uses);
  /// Leaves the list of running captures. False if it was not there.
  bool stop(NodeResources& uses);
  void abandon_bodies() noexcept;
  void join_forks() noexcept;
  void note_end(const GraphAccess& access, CUresult status, CUgraph graph) const;
  bool is_invalidated() const noexcept;
  void abandon_parents() noexcept;
  static void give_to_graph(const GraphAccess& access, NodeResources uses);

  Stream stream_;
  bool is_body_;
  std::shared_ptr<StreamCapture> parent_;
  std::optional<GraphDefinition> graph_;
  std::atomic<Phase> phase_{Phase::not_begun};
  std::atomic<bool> has_freed_body_{false};
  CUcontext context_ = nullptr;
  cuuint64_t id_ = 0;
  /// These three are under the lock of the list of running captures. The graph gets the uses when the capture ends.
  NodeResources uses_;
  std::vector<Stream> forks_;
  std::vector<std::weak_ptr<StreamCapture>> bodies_;
};

/// Where a stream stands in a capture. The arrays are the driver's, and last until the stream is next used.
struct CapturePoint {
  /// The stream's context must be current.
  static CapturePoint of(CUstream stream);

  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  const CUgraphNode* tail = nullptr;
  const CUgraphEdgeData* tail_data = nullptr;
  std::size_t tail_size = 0;
};

}  // namespace cupola
