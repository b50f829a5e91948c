#pragma once

// What a graph's node can do. The same structs add a node, read it back, and update it.

#include <array>
#include <functional>
#include <variant>

#include "cupola/graph/definition.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/runtime/capture.hpp"
#include "cupola/support/error.hpp"

namespace cupola {

/// A node cannot be given this work, or has work that cannot be updated.
class UnsupportedNodeError : public Error {
 public:
  using Error::Error;
};

namespace node {

/// Does nothing, and so joins branches.
struct Empty {};

/// A kernel's arguments, copied, with what they point to kept alive.
class Arguments {
 public:
  /// Copies the values, so that their sources may go.
  explicit Arguments(std::span<const Argument> arguments);

  /// In the kernel's order, not yet checked against its signature.
  std::span<const Argument> values() const noexcept { return values_; }
  /// What `keep` was given.
  std::span<const capture::Use> uses() const noexcept { return uses_; }
  /// Keeps something more alive with them.
  void keep(std::shared_ptr<const void> owner) { uses_.push_back({std::move(owner)}); }

 private:
  std::vector<Argument> values_;
  std::vector<capture::Use> uses_;
  /// What the values and their operands point to.
  std::vector<std::shared_ptr<const void>> sources_;
};

/// Runs a kernel. Clusters and cooperative launches can be captured, but not added or updated as nodes.
struct Launch {
  LaunchConfig config;
  /// When read back, empty for a kernel that another library launched without the driver's library API.
  std::optional<Kernel> kernel;
  /// Empty when read back. An update with none keeps the node's, and then the kernel must be the same.
  std::optional<Arguments> arguments;
};

/// A Launch, from what `cupola::launch` takes.
template <class... Args>
Launch launch(const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  return {config, kernel, Arguments(std::array<Argument, sizeof...(Args)>{to_argument(args)...})};
}

/// Memory that a node reads or writes.
struct Memory {
  /// The graph keeps the buffer's memory.
  Memory(const Buffer& buffer);
  /// The graph keeps `owner`, if there is one.
  Memory(CUdeviceptr address, std::shared_ptr<const void> owner = {}) : address(address), owner(std::move(owner)) {}

  CUdeviceptr address;
  std::shared_ptr<const void> owner;
  /// How many bytes there are, where that is known.
  std::optional<std::size_t> size;
  /// Whether it came from a Buffer, which launches of the graph are ordered against.
  bool is_buffer = false;
};

/// Fills `height` rows, `pitch` bytes apart, of `width` elements each.
struct Memset {
  Memory dst;
  std::uint32_t value = 0;
  /// 1, 2 or 4 bytes.
  unsigned element_size = 1;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t pitch = 0;
};

/// Copies `size` bytes.
struct Memcpy {
  Memory dst;
  Memory src;
  std::size_t size = 0;
  /// False when read back from a copy of rows or arrays that another library added, which cannot be updated.
  bool is_linear = true;
};

/// Where an Allocate node's memory lies.
enum class MemoryType { device, host, managed };

/// Allocates memory, at the same address on every launch.
struct Allocate {
  std::size_t size = 0;
  /// By default the graph's GPU.
  std::optional<int> device;
  MemoryType memory_type = MemoryType::device;
  /// Other GPUs that may read and write it.
  std::vector<int> peer_access;
  /// Set when read back.
  CUdeviceptr address = 0;
};

/// Frees what an Allocate node gave.
struct Free {
  CUdeviceptr address = 0;
};

/// Runs a copy of another graph.
struct Child {
  GraphDefinition graph;
};

/// Records an event. When read back, it is empty where another library added the node.
struct Record {
  std::optional<Event> event;
};

/// Waits for an event. When read back, it is empty where another library added the node.
struct Wait {
  std::optional<Event> event;
};

/// Calls a function on one of the driver's threads. The function must make no CUDA call.
struct Callback {
  void (*function)(void* data) = nullptr;
  void* data = nullptr;
  std::shared_ptr<const void> owner;
};

/// A Callback for any function. What it throws is reported as a warning.
Callback callback(std::function<void()> function);

/// Runs its bodies as a condition says. Fill them through `GraphNode::bodies`.
struct Conditional {
  /// Whether a body runs once, runs until the condition is 0, or is picked by the condition's value.
  enum class Kind { if_then, while_loop, switch_on };

  GraphCondition condition;
  Kind kind = Kind::if_then;
  /// 2 gives an `if` its `else`.
  unsigned branches = 1;
};

/// Read back from a node that Cupola cannot describe. It cannot be added.
struct Opaque {};

}  // namespace node

/// Any of the structs above.
struct NodeParams
    : std::variant<node::Empty, node::Launch, node::Memset, node::Memcpy, node::Allocate, node::Free, node::Child,
                   node::Record, node::Wait, node::Callback, node::Conditional, node::Opaque> {
  using variant::variant;

  /// The struct, which must be a T.
  template <class T>
  T as() const {
    if (const T* held = std::get_if<T>(this)) return *held;
    refuse_type();
  }

 private:
  [[noreturn]] static void refuse_type();
};

}  // namespace cupola
