#pragma once

#include "cupola/graph/instantiation.hpp"
#include "cupola/graph/update_error.hpp"
#include "cupola/graph/work.hpp"

namespace cupola {

struct ExecState;

/// What `Graph::update_or_instantiate` did.
enum class GraphUpdateOutcome { updated, reinstantiated };

/// An executable graph. It keeps alive what it uses, until its last launch has finished.
class Graph : public Handle<Graph, ExecState> {
 public:
  static constexpr const char* kName = "Graph";

  /// Instantiates `definition`. Later changes to that reach the graph only through `update`.
  explicit Graph(const GraphDefinition& definition, const GraphCompleteOptions& options = {});

  /// Queues a run. It is ordered against the graph's buffers and arrays as a kernel's launch would be.
  void launch(const Stream& stream) const;
  /// Queues the set-up that the first launch would otherwise do.
  void upload(const Stream& stream) const;

  /// Gives later launches the parameters in `definition`, which must have the same shape. Throws GraphUpdateError.
  void update(const GraphDefinition& definition) const;
  /// Updates where the driver can, and otherwise instantiates again with the same options, which changes `handle()`.
  GraphUpdateOutcome update_or_instantiate(const GraphDefinition& definition) const;
  /// Changes one node for later launches. `node` is from the definition that was instantiated, which does not change.
  void update(const GraphNode& node, const NodeParams& params) const;

  /// A kernel, memcpy or memset node that is not enabled does nothing.
  void set_enabled(const GraphNode& node, bool enabled) const;
  /// Whether later launches run the node. At first they all do.
  bool is_enabled(const GraphNode& node) const;

  /// A picture of it as last instantiated or updated as a whole, in Graphviz's DOT language.
  std::string to_dot() const;
  /// Null once closed.
  CUgraphExec handle() const noexcept;
  /// The number that the driver gives it in DOT files. It needs CUDA 13.1.
  unsigned driver_id() const;

 private:
  explicit Graph(const std::shared_ptr<ExecState>& state) noexcept;
};

/// For a kernel that launches the graph, which must have `device_launch`.
Argument to_argument(const Graph& graph);

}  // namespace cupola
