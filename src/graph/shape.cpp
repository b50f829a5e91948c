#include "graph/shape.hpp"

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

Step read_step(const GraphNode& node, Names& names) {
  Step step{node.handle(), node.type()};
  if (step.type == NodeType::kernel) {
    CUDA_KERNEL_NODE_PARAMS native{};
    api::cuGraphKernelNodeGetParams(step.handle, &native);
    step.name = kernel_name(native, names);
    step.config = read_config(step.handle, native);
    CUkernelNodeAttrValue value{};
    api::cuGraphKernelNodeGetAttribute.unchecked(step.handle, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value);
    step.priority = value.priority;
    return step;
  }
  const NodeParams params =
      step.type == NodeType::conditional ? node.params() : read_params(step.handle, step.type, {});
  if (const auto* memset = std::get_if<node::Memset>(&params)) {
    step.row_bytes = memset->width * memset->element_size;
    step.rows = memset->height;
  } else if (const auto* memcpy = std::get_if<node::Memcpy>(&params)) {
    step.row_bytes = memcpy->size;
  } else if (const auto* allocate = std::get_if<node::Allocate>(&params)) {
    step.row_bytes = allocate->size;
  } else if (const auto* conditional = std::get_if<node::Conditional>(&params)) {
    step.name = keyword(conditional->kind);
  }
  return step;
}

Shape read_shape(const GraphDefinition& graph, Names& names) {
  Shape shape;
  std::unordered_map<CUgraphNode, std::size_t> positions;
  for (const GraphNode& node : graph.nodes()) {
    positions[node.handle()] = shape.steps.size();
    Step& step = shape.steps.emplace_back(read_step(node, names));
    if (step.type != NodeType::child && step.type != NodeType::conditional) continue;
    for (const GraphDefinition& body : node.bodies()) step.bodies.push_back(read_shape(body, names));
  }
  for (Step& step : shape.steps) {
    for (CUgraphNode from : Edges::into(step.handle).from) step.after.push_back(positions.at(from));
  }
  return shape;
}

}  // namespace

Step Step::of(const GraphNode& node) {
  Names names;
  return read_step(node, names);
}

std::string Step::label() const {
  if (name.empty()) return name_of(type);
  return type == NodeType::conditional ? name : concat(name_of(type), " ", name);
}

std::string Step::details() const {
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

Shape Shape::of(const GraphDefinition& graph) {
  const GraphAccess access(graph);
  const ContextScope scope(access.tree().target());
  Names names;
  return read_shape(graph, names);
}

std::shared_ptr<Snapshot> Snapshot::of(const GraphDefinition& graph) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->graph_ = graph;
  auto& all = GraphAccess::tree_of(graph).snapshots;
  if (all.size() == all.capacity()) std::erase_if(all, [](const auto& each) { return each.expired(); });
  all.push_back(snapshot);
  return snapshot;
}

std::shared_ptr<const Shape> Snapshot::shape() {
  std::unique_lock lock(mutex_);
  if (!graph_) return shape_;
  const GraphDefinition graph = *graph_;
  lock.unlock();

  // The definition's lock comes first, as it does for a thread that is changing it.
  const GraphAccess access(graph);
  const std::lock_guard again(mutex_);
  if (graph_ && graph.is_valid()) shape_ = std::make_shared<const Shape>(Shape::of(graph));
  graph_.reset();
  return shape_;
}

}  // namespace cupola
