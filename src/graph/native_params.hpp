#pragma once

#include "graph/state.hpp"
#include "launch/prepared_launch.hpp"
#include "runtime/recording_sink.hpp"

namespace cupola {

/// `context` must be current.
CUgraphNodeParams copy_node(const RowCopy& rows, CUcontext context);

/// Whether the owner of a node's operand also tells where its memory ends.
bool has_size(const std::shared_ptr<const void>& owner) noexcept;

/// A node's work, checked and in the driver's form, with what it needs kept alive. It points into itself and into the
/// NodeParams, and makes the node's context current while it lasts.
class NativeParams {
 public:
  /// `existing` is the node to be updated, if any: it may supply a kernel's arguments.
  NativeParams(const NodeParams& params, const Context& context, const GraphNode* existing = nullptr);

  CUgraphNodeParams& get() noexcept { return native_; }
  std::vector<Use>& uses() noexcept { return uses_; }
  /// Throws unless it can replace the work of `node`.
  void check_replaces(const NodeState& node) const;
  /// Throws for a status from `call`, with the likely cause.
  [[noreturn]] void fail(CUresult status, const api::Symbol& call) const;

 private:
  void set(const node::Empty& empty);
  void set(const node::Launch& launch);
  void set(const node::Memset& memset);
  void set(const node::Memcpy& memcpy);
  void set(const node::Allocate& allocate);
  void set(const node::Free& free);
  void set(const node::Child& child);
  void set(const node::Record& record);
  void set(const node::Wait& wait);
  void set(const node::Callback& callback);
  void set(const node::Conditional& conditional);
  [[noreturn]] static void set(const node::Opaque& opaque);
  void reuse_arguments(const node::Launch& launch);
  CUevent use_event(const std::optional<Event>& event);
  void use(std::shared_ptr<const void> owner);
  /// For a node that reaches `reach` bytes into the operand.
  void use(const node::Memory& operand, std::size_t reach, Use::Role role);

  const NodeParams& params_;
  const GraphNode* existing_;
  StreamRef target_;
  ContextScope scope_;
  CUgraphNodeParams native_{};
  std::vector<Use> uses_;
  std::optional<PreparedLaunch> launch_;
  std::vector<std::string> argument_bytes_;
  std::vector<void*> argument_pointers_;
  std::vector<CUmemAccessDesc> access_;
};

/// What the driver says of a node. `uses` are the node's own, which put owners to its addresses.
NodeParams read_params(CUgraphNode node, NodeType type, std::span<const Use> uses);
/// A kernel node's launch. `native` is from cuGraphKernelNodeGetParams.
LaunchConfig read_config(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& native);
/// Gives a kernel node its priority, which the driver keeps apart from its parameters.
void set_launch_attributes(CUgraphNode node, const NodeParams& params);
/// The graphs inside a node, as far as the driver tells.
std::vector<CUgraph> read_bodies(CUgraphNode node, NodeType type);
/// The context that a node runs in, which an update must not change.
Context context_of(const GraphTree& tree, const NodeState& node);

/// What a kind of node is called in messages.
std::string name_of(NodeType type);

}  // namespace cupola
