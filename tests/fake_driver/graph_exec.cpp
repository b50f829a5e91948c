// Executable graphs.

#include <algorithm>
#include <cstring>
#include <utility>

#include "fake_driver/control.hpp"
#include "fake_driver/graph.hpp"

namespace fake {
namespace {

struct Plan;

struct Step {
  CUgraphNode source;
  Work work;
  std::vector<std::size_t> before;
  std::vector<Plan> bodies;
  bool enabled = true;
};

/// A copy of a graph, with its nodes in the order of their creation.
struct Plan {
  std::vector<Step> steps;
  std::map<CUgraphNode, std::size_t> positions;
  std::multimap<CUuserObject, Reference> references;
};

struct Exec : Object {
  Plan plan;
  cuuint64_t flags = 0;
  std::shared_ptr<void> instance;
};

int scripted_reason = 0;
const bool resets = on_reset([] { scripted_reason = 0; });

Plan make_plan(CUgraph handle) {
  require(!is_being_captured(handle), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const Graph& graph = get<Graph>(handle);
  Plan plan{.references = graph.references};
  for (const auto& entry : graph.nodes) plan.positions.emplace(entry.first, plan.positions.size());
  for (const auto& [id, node] : graph.nodes) {
    Step& step = plan.steps.emplace_back(Step{id, node->work});
    for (CUgraphNode from : node->before) step.before.push_back(plan.positions[from]);
    for (CUgraph body : node->bodies) step.bodies.push_back(make_plan(body));
  }
  return plan;
}

/// Each step after those that it depends on. Steps in a cycle are left out.
std::vector<const Step*> in_order(const Plan& plan) {
  std::vector<const Step*> order;
  std::vector<bool> done(plan.steps.size());
  for (bool moved = true; std::exchange(moved, false);) {
    for (std::size_t i = 0; i < done.size(); ++i) {
      if (done[i] || !std::ranges::all_of(plan.steps[i].before, [&](std::size_t from) { return done[from]; })) continue;
      order.push_back(&plan.steps[i]);
      done[i] = moved = true;
    }
  }
  return order;
}

void fill(const CUDA_MEMSET_NODE_PARAMS_v2& set) {
  for (std::size_t row = 0; row < set.height; ++row) {
    const CUdeviceptr start = set.dst + row * set.pitch;
    if (set.elementSize == 1) FAKE_CALL(cuMemsetD8Async, 3020, start, set.value, set.width, nullptr);
    if (set.elementSize == 2) FAKE_CALL(cuMemsetD16Async, 3020, start, set.value, set.width, nullptr);
    if (set.elementSize == 4) FAKE_CALL(cuMemsetD32Async, 3020, start, set.value, set.width, nullptr);
  }
}

CUdeviceptr address(CUmemorytype type, const void* host, CUdeviceptr device) {
  return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
}

void run(const Plan& plan) {
  for (const Step* step : in_order(plan)) {
    const CUgraphNodeParams& params = step->work.params;
    const auto& kernel = params.kernel;
    const auto& copy = params.memcpy.copyParams;
    switch (step->enabled ? params.type : CU_GRAPH_NODE_TYPE_EMPTY) {
      case CU_GRAPH_NODE_TYPE_KERNEL:
        FAKE_CALL(cuLaunchKernel, 4000, kernel.func, kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ,
                  kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ, kernel.sharedMemBytes, nullptr,
                  kernel.kernelParams, nullptr);
        break;
      case CU_GRAPH_NODE_TYPE_MEMCPY:
        FAKE_CALL(cuMemcpyAsync, 4000, address(copy.dstMemoryType, copy.dstHost, copy.dstDevice),
                  address(copy.srcMemoryType, copy.srcHost, copy.srcDevice), copy.WidthInBytes, nullptr);
        break;
      case CU_GRAPH_NODE_TYPE_MEMSET: fill(params.memset); break;
      case CU_GRAPH_NODE_TYPE_HOST: call_back(params.host.fn, params.host.userData); break;
      case CU_GRAPH_NODE_TYPE_EVENT_RECORD: FAKE_CALL(cuEventRecord, 2000, params.eventRecord.event, nullptr); break;
      case CU_GRAPH_NODE_TYPE_WAIT_EVENT: get<Event>(params.eventWait.event); break;
      case CU_GRAPH_NODE_TYPE_GRAPH: run(step->bodies[0]); break;
      case CU_GRAPH_NODE_TYPE_CONDITIONAL: {
        // A loop runs once at most, since nothing could end it.
        const unsigned value = get<Condition>(reinterpret_cast<void*>(params.conditional.handle)).value;
        const std::size_t branch = params.conditional.type == CU_GRAPH_COND_TYPE_SWITCH ? value : !value;
        if (branch < step->bodies.size()) run(step->bodies[branch]);
        break;
      }
      default: break;
    }
  }
}

bool cooperative(const Work& work) { return work.attributes.contains(CU_LAUNCH_ATTRIBUTE_COOPERATIVE); }

CUgraphExecUpdateResultInfo compare(const Plan& old, const Plan& fresh) {
  if (old.steps.size() != fresh.steps.size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  for (std::size_t i = 0; i < old.steps.size(); ++i) {
    const Step& a = old.steps[i];
    const Step& b = fresh.steps[i];
    if (a.before.size() != b.before.size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, b.source};
    if (const auto other = std::ranges::mismatch(a.before, b.before).in2; other != b.before.end()) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, b.source, fresh.steps[*other].source};
    }
    if (a.work.params.type != b.work.params.type) return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, b.source};
    const bool memset = a.work.params.type == CU_GRAPH_NODE_TYPE_MEMSET;
    if (a.bodies.size() != b.bodies.size() || (memset && a.work.params.memset.height != b.work.params.memset.height)) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, b.source};
    }
    if (cooperative(a.work) != cooperative(b.work)) return {CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, b.source};
    for (std::size_t body = 0; body < a.bodies.size(); ++body) {
      if (const auto inner = compare(a.bodies[body], b.bodies[body]); inner.result) return inner;
    }
  }
  return {};
}

/// The steps stay known by the nodes that were instantiated.
void take_over(Plan& old, const Plan& fresh) {
  old.references = fresh.references;
  for (std::size_t i = 0; i < old.steps.size(); ++i) {
    Step& step = old.steps[i];
    step.work = fresh.steps[i].work;
    for (std::size_t body = 0; body < step.bodies.size(); ++body)
      take_over(step.bodies[body], fresh.steps[i].bodies[body]);
  }
}

Step* find_step(Plan& plan, CUgraphNode node) {
  if (plan.positions.contains(node)) return &plan.steps[plan.positions[node]];
  for (Step& step : plan.steps) {
    for (Plan& body : step.bodies) {
      if (Step* found = find_step(body, node)) return found;
    }
  }
  return nullptr;
}

Step& step_of(CUgraphExec exec, CUgraphNode node) {
  get<Node>(node);
  Step* step = find_step(get<Exec>(exec).plan, node);
  require(step);
  return *step;
}

}  // namespace

FAKE(cuLaunchHostFunc, 10000, CUstream stream, CUhostFn function, void* data) {
  hand_over(data);
  if (!capture_callback(stream, function, data)) submit([=] { call_back(function, data); });
}

FAKE(cuGraphInstantiateWithParams, 12000, CUgraphExec* handle, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* params) {
  trace("flags " + std::to_string(params->flags));
  params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  params->hErrNode_out = nullptr;
  const bool on_device = params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
  require(!on_device || !(params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
  require(!is_unique(graph) || get<Graph>(graph).instance.expired(), CUDA_ERROR_NOT_SUPPORTED);
  Exec exec;
  exec.plan = make_plan(graph);
  exec.flags = params->flags;
  if (in_order(exec.plan).size() < exec.plan.steps.size()) {
    params->result_out = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
    fail(CUDA_ERROR_INVALID_VALUE);
  }
  for (const Step& step : exec.plan.steps) {
    if (!on_device || step.work.params.type != CU_GRAPH_NODE_TYPE_HOST) continue;
    params->result_out = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
    params->hErrNode_out = step.source;
    fail(CUDA_ERROR_INVALID_VALUE);
  }
  get<Graph>(graph).instance = exec.instance = std::make_shared<int>();
  *handle = add<CUgraphExec>("executable graph", std::move(exec));
  params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

FAKE(cuGraphExecDestroy, 10000, CUgraphExec exec) { remove<Exec>(exec); }

FAKE(cuGraphUpload, 11010, CUgraphExec exec, CUstream stream) {
  get<Exec>(exec);
  refuse_if_capturing(stream);
}

FAKE(cuGraphLaunch, 10000, CUgraphExec exec, CUstream stream) {
  const InContextOf scope(stream);
  refuse_if_capturing(stream);
  trace(hex(stream));
  submit([plan = get<Exec>(exec).plan, context = stream_of(stream).context] {
    const Bound bound(context);
    run(plan);
  });
}

FAKE(cuGraphExecUpdate, 12000, CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  const Plan fresh = make_plan(graph);
  *info = compare(get<Exec>(exec).plan, fresh);
  if (scripted_reason) {
    *info = {};
    std::memcpy(&info->result, &scripted_reason, sizeof scripted_reason);
    if (!fresh.steps.empty()) info->errorNode = fresh.steps.back().source;
  }
  require(!std::exchange(scripted_reason, 0) && !info->result, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  take_over(get<Exec>(exec).plan, fresh);
}

FAKE(cuGraphExecNodeSetParams, 12020, CUgraphExec exec, CUgraphNode node, CUgraphNodeParams* params) {
  Step& step = step_of(exec, node);
  require(params->type == step.work.params.type);
  if (params->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    const Plan fresh = make_plan(params->graph.graph);
    require(!compare(step.bodies[0], fresh).result);
    take_over(step.bodies[0], fresh);
  }
  step.work = copy_work(*params);
}

FAKE(cuGraphNodeSetEnabled, 11060, CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  require(step_of(exec, node).work.params.type <= CU_GRAPH_NODE_TYPE_MEMSET);
  step_of(exec, node).enabled = enabled;
}

FAKE(cuGraphNodeGetEnabled, 11060, CUgraphExec exec, CUgraphNode node, unsigned* enabled) {
  *enabled = step_of(exec, node).enabled;
}

}  // namespace fake

void fake_refuse_update(int reason) { fake::scripted_reason = reason; }
