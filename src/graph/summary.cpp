#include "graph/summary.hpp"

#include "cupola/support/text.hpp"
#include "graph/native_params.hpp"

namespace cupola {
namespace {

/// Demangling is slow, and graphs repeat their kernels.
using Names = std::unordered_map<const void*, std::string>;

const std::string& kernel_name(const CUDA_KERNEL_NODE_PARAMS& native, Names& names) {
  const auto [entry, is_new] = names.try_emplace(native.kern ? static_cast<void*>(native.kern) : native.func);
  if (is_new) {
    const char* symbol = nullptr;
    const CUresult status = native.kern ? api::cuKernelGetName.unchecked(&symbol, native.kern)
                                        : api::cuFuncGetName.unchecked(&symbol, native.func);
    if (status == CUDA_SUCCESS && symbol) entry->second = source_name(symbol);
  }
  return entry->second;
}

const char* keyword(node::Conditional::Kind kind) {
  using Kind = node::Conditional::Kind;
  return kind == Kind::while_loop ? "while" : kind == Kind::switch_on ? "switch" : "if";
}

NodeSummary summarize_node(const GraphNode& node, Names& names) {
  NodeSummary info{node.handle(), node.type()};
  if (info.type == NodeType::kernel) {
    CUDA_KERNEL_NODE_PARAMS native{};
    api::cuGraphKernelNodeGetParams(info.handle, &native);
    info.name = kernel_name(native, names);
    info.config = read_config(info.handle, native);
    CUkernelNodeAttrValue value{};
    api::cuGraphKernelNodeGetAttribute.unchecked(info.handle, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value);
    info.priority = value.priority;
    return info;
  }
  const NodeParams params =
      info.type == NodeType::conditional ? node.params() : read_params(info.handle, info.type, {});
  if (const auto* memset = std::get_if<node::Memset>(&params)) {
    info.row_bytes = memset->width * memset->element_size;
    info.rows = memset->height;
  } else if (const auto* memcpy = std::get_if<node::Memcpy>(&params)) {
    info.row_bytes = memcpy->size;
  } else if (const auto* allocate = std::get_if<node::Allocate>(&params)) {
    info.row_bytes = allocate->size;
  } else if (const auto* conditional = std::get_if<node::Conditional>(&params)) {
    info.name = keyword(conditional->kind);
  }
  return info;
}

GraphSummary summarize_graph(const GraphDefinition& graph, Names& names) {
  GraphSummary summary;
  std::unordered_map<CUgraphNode, std::size_t> positions;
  for (const GraphNode& node : graph.nodes()) {
    positions[node.handle()] = summary.nodes.size();
    NodeSummary& info = summary.nodes.emplace_back(summarize_node(node, names));
    if (info.type != NodeType::child && info.type != NodeType::conditional) continue;
    for (const GraphDefinition& body : node.bodies()) info.bodies.push_back(summarize_graph(body, names));
  }
  for (NodeSummary& info : summary.nodes) {
    for (CUgraphNode from : Edges::into(info.handle).from) info.after.push_back(positions.at(from));
  }
  return summary;
}

}  // namespace

NodeSummary NodeSummary::of(const GraphNode& node) {
  Names names;
  return summarize_node(node, names);
}

std::string NodeSummary::label() const {
  if (name.empty()) return name_of(type);
  return type == NodeType::conditional ? name : concat(name_of(type), " ", name);
}

std::string NodeSummary::details() const {
  if (type != NodeType::kernel) {
    if (row_bytes == 0) return "";
    return rows == 1 ? concat(row_bytes, " bytes") : concat(rows, " rows of ", row_bytes, " bytes");
  }
  std::string text = concat("grid ", config.grid, ", block ", config.block);
  if (config.cluster) text += concat(", cluster ", *config.cluster);
  if (config.shmem_size > 0) text += concat(", ", config.shmem_size, " bytes shared");
  if (config.is_cooperative) text += ", cooperative";
  if (priority != 0) text += concat(", priority ", priority);
  return text;
}

GraphSummary GraphSummary::of(const GraphDefinition& graph) {
  const GraphAccess access(graph);
  const ContextScope scope(access.tree().target());
  Names names;
  return summarize_graph(graph, names);
}

std::shared_ptr<Snapshot> Snapshot::of(const GraphDefinition& graph) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->graph_ = graph;
  auto& all = GraphAccess::tree_of(graph).snapshots;
  if (all.size() == all.capacity()) std::erase_if(all, [](const auto& each) { return each.expired(); });
  all.push_back(snapshot);
  return snapshot;
}

std::shared_ptr<const GraphSummary> Snapshot::summary() {
  std::unique_lock lock(mutex_);
  if (!graph_) return summary_;
  const GraphDefinition graph = *graph_;
  lock.unlock();

  // The definition's lock comes first, as it does for a thread that is changing it.
  const GraphAccess access(graph);
  const std::lock_guard again(mutex_);
  if (graph_ && graph.is_valid()) summary_ = std::make_shared<const GraphSummary>(GraphSummary::of(graph));
  graph_.reset();
  return summary_;
}

}  // namespace cupola
