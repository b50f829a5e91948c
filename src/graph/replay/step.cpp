#include "graph/replay/step.hpp"

#include <cstring>

#include "api/recent_launches.hpp"
#include "graph/native_params.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_variables.hpp"
#include "launch/prepared_launch.hpp"
#include "memory/peer_copy.hpp"

namespace cupola::replay {
namespace {

void prepare_variables(const Launch& launch, const StreamRef& target) {
  if (ModuleVariables* variables = launch.kernel.share()->variables) variables->prepare(target);
}

}  // namespace

Step::Step(std::variant<Launch, Copy, Fill> work) : work_(std::move(work)) {
  const auto use = [&](const Address& address) {
    if (address.slot) slots_.push_back(*address.slot);
  };
  if (const auto* launch = std::get_if<Launch>(&work_)) {
    for (const auto& [index, address] : launch->addresses) use(address);
    for (const auto& [index, slot] : launch->numbers) slots_.push_back(slot);
  } else if (const auto* copy = std::get_if<Copy>(&work_)) {
    use(copy->target);
    use(copy->source);
  } else {
    use(std::get<Fill>(work_).target);
  }
}

void Step::take(std::span<const Value> values, std::span<const Argument> arguments, const StreamRef& target) {
  if (auto* launch = std::get_if<Launch>(&work_)) {
    for (const auto& [index, address] : launch->addresses) {
      const CUdeviceptr value = address.in(values);
      std::memcpy(launch->parameters[index].data(), &value, sizeof value);
    }
    for (const auto& [index, slot] : launch->numbers) {
      Slot scratch;
      std::string& bytes = launch->parameters[index];
      std::memcpy(bytes.data(), encode(*launch->signature, index, arguments[slot], target, scratch), bytes.size());
    }
    if (launch->pointers.empty()) {
      for (std::string& bytes : launch->parameters) launch->pointers.push_back(bytes.data());
    }
  } else if (auto* copy = std::get_if<Copy>(&work_)) {
    copy->rows.target = copy->target.in(values);
    copy->rows.source = copy->source.in(values);
  } else {
    Fill& fill = std::get<Fill>(work_);
    fill.native.dst = fill.target.in(values);
  }
}

CUgraphNodeParams Step::node_params(const StreamRef& target) {
  CUgraphNodeParams node{};
  if (auto* launch = std::get_if<Launch>(&work_)) {
    const NativeConfig config(launch->config, nullptr);
    node.type = CU_GRAPH_NODE_TYPE_KERNEL;
    if (launch->context != target.context) api::cuKernelGetFunction(&launch->function, launch->kernel.handle());
    launch->context = target.context;
    node.kernel = {.func = launch->function,
                   .gridDimX = config.gridDimX,
                   .gridDimY = config.gridDimY,
                   .gridDimZ = config.gridDimZ,
                   .blockDimX = config.blockDimX,
                   .blockDimY = config.blockDimY,
                   .blockDimZ = config.blockDimZ,
                   .sharedMemBytes = config.sharedMemBytes,
                   .kernelParams = launch->pointers.data()};
  } else if (const auto* copy = std::get_if<Copy>(&work_)) {
    node = copy_node(copy->rows, target.context);
  } else {
    node.type = CU_GRAPH_NODE_TYPE_MEMSET;
    node.memset = std::get<Fill>(work_).native;
    node.memset.ctx = target.context;
  }
  return node;
}

CUgraphNode Step::add_to(CUgraph graph, CUgraphNode after, const StreamRef& target) {
  CUgraphNodeParams params = node_params(target);
  CUgraphNode node = nullptr;
  if (api::cuGraphAddNode.unchecked(&node, graph, after ? &after : nullptr, nullptr, after ? 1 : 0, &params))
    return nullptr;
  const auto* launch = std::get_if<Launch>(&work_);
  if (!launch) return node;
  prepare_variables(*launch, target);
  const NativeConfig config(launch->config, nullptr);
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    // That one only lets a kernel start early.
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) continue;
    if (api::cuGraphKernelNodeSetAttribute.unchecked(node, attribute.id, &attribute.value)) return nullptr;
  }
  return node;
}

bool Step::update(CUgraphExec exec, CUgraphNode node, const StreamRef& target) {
  if (const auto* copy = std::get_if<Copy>(&work_); copy && copy->rows.height > 1) return false;
  CUgraphNodeParams params = node_params(target);
  return api::cuGraphExecNodeSetParams.unchecked(exec, node, &params) == CUDA_SUCCESS;
}

void Step::queue(const StreamRef& target) {
  if (auto* launch = std::get_if<Launch>(&work_)) {
    prepare_variables(*launch, target);
    const NativeConfig config(launch->config, target.handle);
    const auto function = reinterpret_cast<CUfunction>(launch->kernel.handle());
    if (const CUresult status = api::cuLaunchKernelEx.unchecked(&config, function, launch->pointers.data(), nullptr)) {
      explain_launch(status, "cuLaunchKernelEx", target, launch->config, launch->kernel);
    }
    api::note_launch(launch->kernel.share()->lasting_name);
  } else if (const auto* copy = std::get_if<Copy>(&work_)) {
    queue_copy(copy->rows, std::nullopt, target.handle);
  } else {
    const CUDA_MEMSET_NODE_PARAMS_v2& fill = std::get<Fill>(work_).native;
    queue_fill(fill.dst, fill.value, fill.elementSize, fill.width, target.handle);
  }
}

}  // namespace cupola::replay
