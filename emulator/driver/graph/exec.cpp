// Executable graphs.

#include <algorithm>
#include <utility>

#include "driver/graph/plan.hpp"

namespace cupola::emulator::driver {
namespace {

struct Exec : Object {
  const unsigned id = next_graph_id();
  /// Launches that are under way keep the plan that they began with.
  Plan& plan_to_change() {
    if (plan.use_count() > 1) plan = std::make_shared<Plan>(*plan);
    return *plan;
  }

  std::shared_ptr<Plan> plan;
  cuuint64_t flags = 0;
  OperationPtr last_launch;
};

bool has_cycle(const Plan& plan) {
  return plan.order.size() < plan.steps.size() ||
         std::ranges::any_of(plan.steps, [](const Step& step) { return std::ranges::any_of(step.bodies, has_cycle); });
}

bool is_cooperative(const Work& work) {
  return std::ranges::any_of(work.attributes, [](const CUlaunchAttribute& each) {
    return each.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && each.value.cooperative;
  });
}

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
    const bool is_fill = a.work.params.type == CU_GRAPH_NODE_TYPE_MEMSET;
    if (a.bodies.size() != b.bodies.size() || (is_fill && a.work.params.memset.height != b.work.params.memset.height)) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, b.source};
    }
    if (is_cooperative(a.work) != is_cooperative(b.work))
      return {CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, b.source};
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
    for (std::size_t body = 0; body < step.bodies.size(); ++body) {
      take_over(step.bodies[body], fresh.steps[i].bodies[body]);
    }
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
  return deref(find_step(get<Exec>(exec).plan_to_change(), node));
}

Step& switchable_step(CUgraphExec exec, CUgraphNode node) {
  Step& step = step_of(exec, node);
  require(step.work.params.type <= CU_GRAPH_NODE_TYPE_MEMSET);
  return step;
}

void account_for_memory(const Exec& exec) {
  for_each_step(*exec.plan, [&](const Step& step) {
    if (step.work.params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && step.work.memory->is_allocated() &&
        !(exec.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)) {
      fail(CUDA_ERROR_INVALID_VALUE, "what the graph allocated in its last launch has not been freed");
    }
  });
  for_each_step(*exec.plan, [](const Step& step) {
    if (step.work.params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) step.work.memory->note_allocation();
    if (step.work.params.type == CU_GRAPH_NODE_TYPE_MEM_FREE) step.work.memory->note_free();
  });
}

void reset_conditions(const Plan& plan) {
  for_each_step(plan, [](const Step& step) {
    if (const auto& condition = step.work.condition) condition->value = condition->initial.value_or(0);
  });
}

}  // namespace

void set_exec_node_params(CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams& params) {
  Step& step = step_of(exec, node);
  require(params.type == step.work.params.type && !step.work.memory && !step.work.condition);
  if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    const Plan fresh = make_plan(params.graph.graph);
    require(!compare(step.bodies[0], fresh).result);
    take_over(step.bodies[0], fresh);
  }
  step.work = make_work(params, step.work.attributes);
}

DRIVER_FUNCTION(cuGraphInstantiateWithParams, 12000, CUgraphExec* handle, CUgraph graph,
                CUDA_GRAPH_INSTANTIATE_PARAMS* params) {
  deref(params).result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  params->hErrNode_out = nullptr;
  const bool is_for_device = params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
  require(handle && (!is_for_device || !(params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)));
  require(!is_unique(graph) || get<Graph>(graph).instance.expired(), CUDA_ERROR_NOT_SUPPORTED);
  const auto exec = std::make_shared<Exec>();
  exec->plan = std::make_shared<Plan>(make_plan(graph));
  exec->flags = params->flags;
  if (has_cycle(*exec->plan)) {
    params->result_out = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
    fail(CUDA_ERROR_INVALID_VALUE);
  }
  for (const Step& step : exec->plan->steps) {
    if (!is_for_device || step.work.params.type != CU_GRAPH_NODE_TYPE_HOST) continue;
    params->result_out = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
    params->hErrNode_out = step.source;
    fail(CUDA_ERROR_INVALID_VALUE);
  }
  get<Graph>(graph).instance = exec;
  *handle = add<CUgraphExec>("executable graph", exec);
  params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

DRIVER_FUNCTION(cuGraphInstantiateWithFlags, 11040, CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  CUDA_GRAPH_INSTANTIATE_PARAMS params{flags};
  cuGraphInstantiateWithParams_12000(handle, graph, &params);
}

DRIVER_FUNCTION(cuGraphExecGetFlags, 12000, CUgraphExec exec, cuuint64_t* flags) {
  deref(flags) = get<Exec>(exec).flags & ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
}

DRIVER_FUNCTION(cuGraphExecGetId, 13010, CUgraphExec exec, unsigned* id) { deref(id) = get<Exec>(exec).id; }

DRIVER_FUNCTION(cuGraphExecDestroy, 10000, CUgraphExec exec) { remove<Exec>(exec); }

/// There is nothing to upload, but it takes its turn among the launches.
DRIVER_FUNCTION(cuGraphUpload, 11010, CUgraphExec handle, CUstream stream) {
  Exec& exec = get<Exec>(handle);
  exec.last_launch = enqueue(stream_of(stream), {}, {exec.last_launch});
}

DRIVER_FUNCTION(cuGraphLaunch, 10000, CUgraphExec handle, CUstream stream_handle) {
  Exec& exec = get<Exec>(handle);
  Stream& stream = stream_of(stream_handle);
  refuse_if_capturing(stream);
  account_for_memory(exec);
  // Launches of one instance follow one another, whatever their streams.
  const Plan& plan = *exec.plan;
  const OperationPtr start = enqueue(stream, {.then = [&plan] { reset_conditions(plan); }}, {exec.last_launch});
  exec.last_launch = enqueue(stream, {.keeps = exec.plan}, queue_plan(plan, *stream.timeline, start));
}

DRIVER_FUNCTION(cuGraphExecUpdate, 12000, CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  Exec& exec = get<Exec>(handle);
  const Plan fresh = make_plan(graph);
  deref(info) = compare(*exec.plan, fresh);
  require(!info->result, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  take_over(exec.plan_to_change(), fresh);
}

DRIVER_FUNCTION(cuGraphNodeSetEnabled, 11060, CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  switchable_step(exec, node).is_enabled = enabled != 0;
}

DRIVER_FUNCTION(cuGraphNodeGetEnabled, 11060, CUgraphExec exec, CUgraphNode node, unsigned* enabled) {
  deref(enabled) = switchable_step(exec, node).is_enabled;
}

}  // namespace cupola::emulator::driver
