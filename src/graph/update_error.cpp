#include "cupola/graph/update_error.hpp"

#include "api/driver.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

struct ReasonText {
  const char* suffix;
  const char* words;
};

/// In the order of GraphUpdateReason.
constexpr ReasonText kReasons[] = {
    {"SUCCESS", "the driver gave no reason"},
    {"ERROR", "the driver met an unexpected error"},
    {"ERROR_TOPOLOGY_CHANGED", "the topology changed"},
    {"ERROR_NODE_TYPE_CHANGED", "a node's type changed"},
    {"ERROR_FUNCTION_CHANGED", "a kernel node's function changed"},
    {"ERROR_PARAMETERS_CHANGED", "a node's parameters changed in a way that cannot be applied in place"},
    {"ERROR_NOT_SUPPORTED", "a node is of a kind that cannot be updated"},
    {"ERROR_UNSUPPORTED_FUNCTION_CHANGE",
     "a kernel was replaced by one of another context or with other device-side needs"},
    {"ERROR_ATTRIBUTES_CHANGED", "a node's attributes changed in a way that cannot be applied in place"},
};

std::string describe(GraphUpdateReason reason, const std::string& difference) {
  const auto number = static_cast<unsigned>(reason);
  const bool known = number < std::size(kReasons);
  return concat(
      "Graph update failed: ", known ? kReasons[number].words : "the driver gave a reason that Cupola does not know",
      " (CU_GRAPH_EXEC_UPDATE_", known ? kReasons[number].suffix : concat("RESULT_", number), ")",
      difference.empty() ? "" : ": ", difference);
}

}  // namespace

GraphUpdateError::GraphUpdateError(GraphUpdateReason reason, std::string difference, std::optional<GraphNode> node,
                                   std::optional<GraphNode> from_node)
    : CudaError(describe(reason, difference), Library::driver, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                "cuGraphExecUpdate"),
      reason_(reason),
      difference_(std::move(difference)),
      node_(std::move(node)),
      from_node_(std::move(from_node)) {}

}  // namespace cupola
