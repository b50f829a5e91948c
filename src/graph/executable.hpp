#pragma once

#include "cupola/graph/instantiation.hpp"
#include "graph/launch_operands.hpp"
#include "graph/summary.hpp"

namespace cupola {

/// What an executable graph keeps alive, from one instantiation or whole update to the next.
struct ExecResources {
  UsesByNode from_definition;
  /// What updates of single nodes have brought.
  std::unordered_map<CUgraphNode, SharedUses> updated;
  /// Replaced since, but perhaps in use by a launch in flight.
  std::vector<SharedUses> superseded;
};

struct ExecState {
  explicit ExecState(Context context, GraphCompleteOptions options)
      : context(std::move(context)), options(std::move(options)) {}
  ExecState(const ExecState&) = delete;
  ExecState& operator=(const ExecState&) = delete;
  ~ExecState();

  /// Throws where there is none.
  CUgraphExec live_handle() const;

  /// These two need `mutex` and the definition locked. The first replaces `handle`, if there is one.
  void instantiate(const GraphDefinition& definition);
  /// Returns why the driver refused, if it did.
  std::optional<CUgraphExecUpdateResultInfo> try_update(const GraphDefinition& definition);
  /// Calls `copy` with the definition's CUgraph. If that returns true, takes over what the definition uses.
  void copy_from(const GraphDefinition& definition, const std::function<bool(CUgraph)>& copy);
  /// Instantiates `graph`, which is the definition's, and destroys the old executable graph.
  void replace_handle(const GraphDefinition& definition, CUgraph graph);
  /// What a launch is to be ordered against, as the nodes are now. It needs `mutex`.
  const std::shared_ptr<LaunchOperands>& launch_operands();
  /// Call it when a node changes.
  void forget_operands();
  /// Keeps the present resources until the launches of `exec` that are in flight have finished.
  void release_after_launches(CUgraphExec exec) noexcept;

  /// Taken before a definition's.
  std::mutex mutex;
  std::atomic<CUgraphExec> handle{nullptr};
  Context context;
  GraphCompleteOptions options;
  /// The definition that was instantiated. Only to be compared.
  CUgraph origin = nullptr;
  std::shared_ptr<Snapshot> snapshot;
  std::shared_ptr<ExecResources> resources;
  /// Null from a change until the next launch.
  std::shared_ptr<LaunchOperands> operands;
  /// While `ordering_epoch` is `home_epoch`, a launch on `home` needs no wait and no event.
  StreamRef home{};
  std::uint64_t home_epoch = 0;
  /// Where its launches are waited for. Made when first needed.
  std::optional<Stream> fence;
  /// It was launched, or its handle was given out.
  std::atomic<bool> may_be_running{false};
};

/// The node with this handle, at any depth of `graph`.
std::optional<GraphNode> find_node(const GraphDefinition& graph, CUgraphNode handle);

}  // namespace cupola
