#include "driver/graph/plan.hpp"

#include <algorithm>

namespace cupola::emulator::driver {
namespace {

void order_steps(Plan& plan) {
  std::vector<std::vector<std::size_t>> after(plan.steps.size());
  std::vector<std::size_t> waiting;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    for (const std::size_t from : plan.steps[i].before) after[from].push_back(i);
    waiting.push_back(plan.steps[i].before.size());
    if (waiting[i] == 0) plan.order.push_back(i);
  }
  for (std::size_t done = 0; done < plan.order.size(); ++done) {
    for (const std::size_t next : after[plan.order[done]]) {
      if (--waiting[next] == 0) plan.order.push_back(next);
    }
  }
}

/// A step goes on the branch of one before it, unless another has.
void choose_branches(Plan& plan) {
  std::vector<std::size_t> ends;
  for (const std::size_t index : plan.order) {
    Step& step = plan.steps[index];
    const auto free =
        std::ranges::find_if(step.before, [&](std::size_t from) { return ends[plan.steps[from].branch] == from; });
    step.branch = free == step.before.end() ? ends.size() : plan.steps[*free].branch;
    ends.resize(std::max(ends.size(), step.branch + 1));
    ends[step.branch] = index;
  }
}

/// Queues the choice of a conditional's body, which `end` then waits for.
void queue_choice(const Step& step, const std::shared_ptr<Timeline>& timeline, const Operations& after,
                  const std::shared_ptr<std::weak_ptr<Operation>>& end) {
  const auto self = std::make_shared<std::weak_ptr<Operation>>();
  const auto choose = [&step, timeline, end, self] {
    const CUgraphConditionalNodeType type = step.work.params.conditional.type;
    const unsigned value = step.work.condition->value;
    const std::size_t chosen = type == CU_GRAPH_COND_TYPE_SWITCH ? value : value == 0;
    if (chosen >= step.bodies.size()) return;
    const Operations body = queue_plan(step.bodies[chosen], *timeline, self->lock());
    if (type == CU_GRAPH_COND_TYPE_WHILE) return queue_choice(step, timeline, body, end);
    for (const OperationPtr& last : body) add_dependency(end->lock(), last);
  };
  const OperationPtr choice = submit(timeline, {.then = choose}, after);
  *self = choice;
  if (end->expired()) {
    *end = submit(timeline, {}, {choice});
  } else {
    add_dependency(end->lock(), choice);
  }
}

OperationPtr queue_step(const Step& step, const std::shared_ptr<Timeline>& timeline, Operations after) {
  const Work& work = step.work;
  switch (step.is_enabled ? work.params.type : CU_GRAPH_NODE_TYPE_EMPTY) {
    case CU_GRAPH_NODE_TYPE_EMPTY: return submit(timeline, {}, after);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return work.event->record([&](Task task) { return submit(timeline, std::move(task), after); });
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: after.push_back(work.event->awaited()); return submit(timeline, {}, after);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return submit(timeline, {}, queue_plan(step.bodies[0], *timeline, submit(timeline, {}, after)));
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: {
      const auto end = std::make_shared<std::weak_ptr<Operation>>();
      queue_choice(step, timeline, after, end);
      return end->lock();
    }
    default: return submit(timeline, work.task, after);
  }
}

}  // namespace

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
  order_steps(plan);
  choose_branches(plan);
  return plan;
}

void for_each_step(const Plan& plan, const std::function<void(const Step&)>& visit) {
  for (const std::size_t index : plan.order) {
    visit(plan.steps[index]);
    for (const Plan& body : plan.steps[index].bodies) for_each_step(body, visit);
  }
}

Operations queue_plan(const Plan& plan, Timeline& timeline, const OperationPtr& start) {
  Operations queued(plan.steps.size());
  Operations last{start};
  for (const std::size_t index : plan.order) {
    const Step& step = plan.steps[index];
    Operations after;
    for (const std::size_t from : step.before) after.push_back(queued[from]);
    if (after.empty()) after.push_back(start);
    last.resize(std::max(last.size(), step.branch + 1));
    last[step.branch] = queued[index] = queue_step(step, timeline.branch(step.branch), std::move(after));
  }
  return last;
}

}  // namespace cupola::emulator::driver
