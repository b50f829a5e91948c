#pragma once

#include "driver/graph/graph.hpp"

namespace cupola::emulator::driver {

struct Plan;

struct Step {
  CUgraphNode source;
  Work work;
  std::vector<std::size_t> before;
  std::vector<Plan> bodies;
  bool is_enabled = true;
  /// Steps on one branch follow one another.
  std::size_t branch = 0;
};

/// A copy of a graph, to launch.
struct Plan {
  /// In the order of their nodes' creation.
  std::vector<Step> steps;
  std::map<CUgraphNode, std::size_t> positions;
  /// Each step after those that it depends on. Steps in a cycle are left out.
  std::vector<std::size_t> order;
  std::multimap<CUuserObject, Reference> references;
};

Plan make_plan(CUgraph handle);
/// Visits the steps of its bodies too.
void for_each_step(const Plan& plan, const std::function<void(const Step&)>& visit);
/// Queues its steps after `start`, and returns the last ones. The plan must stay as it is until those have finished.
Operations queue_plan(const Plan& plan, Timeline& timeline, const OperationPtr& start);

}  // namespace cupola::emulator::driver
