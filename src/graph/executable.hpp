#pragma once

#include "cupola/graph/graph.hpp"
#include "graph/launch_operands.hpp"
#include "graph/shape.hpp"

namespace cupola {

/// What an executable graph keeps alive, from one instantiation or whole update to the next.
struct Owned {
  /// The definition's.
  std::vector<std::shared_ptr<const Batch>> batches;
  /// What updates of single nodes have brought.
  std::unordered_map<CUgraphNode, std::shared_ptr<Batch>> current;
  /// Replaced since, but perhaps in use by a launch in flight.
  std::vector<std::shared_ptr<Batch>> superseded;
};

/// What an executable graph took from a definition.
struct Contents {
  std::shared_ptr<Snapshot> snapshot;
  std::shared_ptr<Owned> owned;
  /// The driver holds `owned` too, through a user object. That doubles the cost of a launch, so it is only for graphs
  /// that kernels may launch, whose launches the host cannot wait for.
  bool attached = false;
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
  /// What a launch is to be ordered against, as the contents are now. It needs `mutex`.
  std::shared_ptr<LaunchOperands> launch_operands();
  /// Call it when the contents change.
  void forget_operands();
  /// Keeps the present contents until the launches of `exec` that are in flight have finished.
  void outlast_launches(CUgraphExec exec) noexcept;

  /// Taken before a definition's.
  std::mutex mutex;
  std::atomic<CUgraphExec> handle{nullptr};
  Context context;
  GraphCompleteOptions options;
  /// The definition that was instantiated. Only to be compared.
  CUgraph origin = nullptr;
  std::shared_ptr<Contents> contents;
  /// Null from a change until the next launch.
  std::shared_ptr<LaunchOperands> operands;
  /// The `export_count` at which its launches were last found to need no ordering, or 0.
  std::atomic<std::uint64_t> unordered_at{0};
  /// Where its launches are waited for. Made when first needed.
  std::optional<Stream> fence;
  /// It was launched, or its handle was given out.
  std::atomic<bool> may_be_running{false};
};

/// The node with this handle, at any depth of `graph`.
std::optional<GraphNode> find_node(const GraphDefinition& graph, CUgraphNode handle);

}  // namespace cupola
