#pragma once

#include "cupola/graph/graph.hpp"
#include "graph/shape.hpp"

namespace cupola {

/// What updates of single nodes have given an executable graph. The driver attaches user objects only to definitions,
/// so an empty one of these rides in with each instantiation and whole update, to be filled later.
struct Overrides {
  std::unordered_map<CUgraphNode, std::shared_ptr<Batch>> current;
  /// Replaced since, but perhaps in use by a launch in flight.
  std::vector<std::shared_ptr<Batch>> superseded;
};

/// What an executable graph took from a definition.
struct Contents {
  /// Once single nodes change, `batches` may list what is no longer used.
  void stop_checking();

  std::shared_ptr<Snapshot> snapshot;
  std::shared_ptr<Overrides> overrides;
  /// To look through for closed buffers.
  std::vector<std::shared_ptr<const Batch>> batches;
  /// The count of closed buffers when `batches` was last found clean.
  std::uint64_t checked_at = 0;
};

struct ExecState {
  explicit ExecState(Context context, GraphCompleteOptions options)
      : context(std::move(context)), options(std::move(options)) {}
  ExecState(const ExecState&) = delete;
  ExecState& operator=(const ExecState&) = delete;
  ~ExecState();

  /// Throws where there is none.
  CUgraphExec live_handle() const;

  /// These three need `mutex` and the definition locked. The first replaces `handle`, if there is one.
  void instantiate(const GraphDefinition& definition);
  /// Returns why the driver refused, if it did.
  std::optional<CUgraphExecUpdateResultInfo> try_update(const GraphDefinition& definition);
  void take(Contents fresh);

  /// Taken before a definition's.
  std::mutex mutex;
  std::atomic<CUgraphExec> handle{nullptr};
  Context context;
  GraphCompleteOptions options;
  /// The definition that was instantiated. Only to be compared.
  CUgraph origin = nullptr;
  std::shared_ptr<Contents> contents;
};

/// The node with this handle, at any depth of `graph`.
std::optional<GraphNode> find_node(const GraphDefinition& graph, CUgraphNode handle);

}  // namespace cupola
