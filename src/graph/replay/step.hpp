#pragma once

#include <algorithm>
#include <variant>

#include "api/driver_graph.hpp"
#include "cupola/launch/launch.hpp"
#include "runtime/recording_sink.hpp"

namespace cupola::replay {

/// An array or a number that can differ from call to call, and its value in one. The arguments come first.
using SlotIndex = std::size_t;
using Value = std::array<std::uint64_t, 2>;

/// An address: a fixed one, or one that moves with a slot's.
struct Address {
  CUdeviceptr in(std::span<const Value> values) const { return (slot ? values[*slot][0] : 0) + offset; }

  std::optional<SlotIndex> slot;
  CUdeviceptr offset = 0;
};

struct Launch {
  Kernel kernel;
  LaunchConfig config;
  const Signature* signature;
  /// The parameters' bytes, as the latest call had them.
  std::vector<std::string> parameters;
  /// By the index of the parameter. An address is its first bytes.
  std::vector<std::pair<std::size_t, Address>> addresses;
  std::vector<std::pair<std::size_t, SlotIndex>> numbers;
  std::vector<void*> pointers;
  /// The kernel in the context of the latest call, which spares the driver a search for each node.
  CUfunction function = nullptr;
  CUcontext context = nullptr;
};

struct Copy {
  Address target;
  Address source;
  /// Its addresses are those of the latest call.
  RowCopy rows;
};

struct Fill {
  Address target;
  CUDA_MEMSET_NODE_PARAMS_v2 native;
};

/// One launch, copy or fill of a recording.
class Step {
 public:
  explicit Step(std::variant<Launch, Copy, Fill> work);

  /// Whether it uses a slot whose value differs between the two.
  bool differs(std::span<const Value> before, std::span<const Value> now) const {
    return std::ranges::any_of(slots_, [&](SlotIndex slot) { return before[slot] != now[slot]; });
  }
  /// Takes a call's addresses and numbers. Throws as a launch does for a number that does not fit.
  void take(std::span<const Value> values, std::span<const Argument> arguments, const StreamRef& target);

  /// These use what it took last, and need `target`'s context to be current. The first gives null if the driver
  /// refuses.
  CUgraphNode add_to(CUgraph graph, CUgraphNode after, const StreamRef& target);
  bool update(CUgraphExec exec, CUgraphNode node, const StreamRef& target);
  void queue(const StreamRef& target);

 private:
  CUgraphNodeParams node_params(const StreamRef& target);

  std::variant<Launch, Copy, Fill> work_;
  std::vector<SlotIndex> slots_;
};

}  // namespace cupola::replay
