// Graphs whose updates are refused on request.

#include <cstring>
#include <utility>

#include "driver/graph/graph.hpp"
#include "test_driver/control.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

int scripted_reason = 0;
const bool resets = on_reset([] { scripted_reason = 0; });

}  // namespace

WRAP(cuGraphExecUpdate, 12000, CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  const int reason = std::exchange(scripted_reason, 0);
  if (!reason) return next(exec, graph, info);
  *info = {};
  std::memcpy(&info->result, &reason, sizeof reason);
  if (const auto& nodes = get<Graph>(graph).nodes; !nodes.empty()) info->errorNode = nodes.rbegin()->first;
  fail(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

extern "C" void fake_refuse_update(int reason) {
  const Locked locked;
  scripted_reason = reason;
}

}  // namespace cupola::emulator::driver
